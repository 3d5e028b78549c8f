"""A folder of finished runs, each a small JSON file named by the hash of what determines it."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from xfkit.errors import InputError
from xfkit.evidence.experiments.signatures import Fingerprint, Signature, agree
from xfkit.evidence.experiments.trials import Record, Trial
from xfkit.files import lock, read_json, versioned, write_files

FORMAT_VERSIONS = {"trial": 2, "pace": 1, "measurement": 1}
LOCKS = ".locks"
CURE = "Delete it, and the sweep will make it again."


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()  # the files that have been found or written

    def find(self, trial: Trial, code: Signature | None = None) -> Record | None:
        """With a signature, only a run of the same code, in the same precision, will do."""
        for path in self._filed([trial], lambda keys: f"-{keys[0]}-"):
            with _reading(path) as content:
                record = Record(**content["record"])
                stored = Signature(content["fingerprint"], content.get("behaviour"))
                precise = record.precision == trial.precision
                if code is None or (precise and code.fits(stored, trial)):
                    self.used.add(path)
                    return record
        return None

    def keep(self, trial: Trial, code: Signature, record: Record) -> None:
        label = "-".join(re.findall(r"[a-z0-9]+", trial.architecture.lower()))[:40] or "own"
        content = {"trial": trial.description, **vars(code), "record": dataclasses.asdict(record)}
        self._write("trial", f"{label}-{trial.key}-{_hash(vars(code))[:4]}", content)

    def find_pace(
        self, trials: Sequence[Trial], machine: str, prints: Sequence[Fingerprint]
    ) -> list[float] | None:
        """The trials' seconds a step, as timed together by this machine and code."""
        for path in self._filed(trials, lambda keys: f"pace-{_hash(keys)}-"):
            with _reading(path) as content:
                same_code = all(map(agree, content["fingerprints"], prints, trials))
                if same_code and machine == content["machine"]:
                    self.used.add(path)
                    return content["seconds"]
        return None

    def keep_pace(
        self, trials: Sequence[Trial], machine: str, prints: list[Fingerprint], seconds: list[float]
    ) -> None:
        """Timed again, the arms would get other numbers of steps, and no run would be reused."""
        name = f"pace-{_hash([t.key for t in trials])}-{_hash([machine, prints])[:4]}"
        if held := self.reserve(name):
            content = {"arms": [t.architecture for t in trials], "machine": machine}
            with held:
                self._write("pace", name, content | {"fingerprints": prints, "seconds": seconds})

    def find_measurement(self, name: str) -> dict[str, Any] | None:
        for path in self._named(f"measurement-{name}.json"):
            with _reading(path) as content:
                self.used.add(path)
                return content["measurement"]
        return None

    def keep_measurement(self, name: str, measurement: dict[str, Any]) -> None:
        self._write("measurement", f"measurement-{name}", {"measurement": measurement})

    def reserve(self, key: str) -> contextlib.ExitStack | None:
        """The right to make this file, until it is closed; None while another sweep has it."""
        return lock(self.folder / LOCKS / key)

    def _filed(self, trials: Sequence[Trial], mark: Callable[[list[str]], str]) -> Iterator[Path]:
        """Format 1 also allows the precision "auto" in a name. The content says what that was."""
        for each in (trials, [trial.in_precision("auto") for trial in trials]):
            yield from self._named(mark([trial.key for trial in each]))

    def _named(self, mark: str) -> list[Path]:
        """Not the hidden twins that macOS leaves beside files on other systems' drives."""
        names = [n for n in os.listdir(self.folder) if mark in n] if self.folder.is_dir() else []
        return [self.folder / n for n in sorted(names) if n.endswith(".json") and n[0] != "."]

    def _write(self, kind: str, name: str, content: dict[str, Any]) -> None:
        version = FORMAT_VERSIONS[kind]
        write_files(self.folder, {f"{name}.json": versioned(kind, version, content)})
        self.used.add(self.folder / f"{name}.json")


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    content = read_json(path, CURE)
    try:
        if content["format_version"] > FORMAT_VERSIONS[content["format"].removeprefix("xfkit-")]:
            raise InputError(f"{path} was written by a newer xfkit. Update xfkit to read it.")
        yield content
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The stored run {path} is damaged. {CURE}") from error
