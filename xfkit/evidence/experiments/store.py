"""A folder of finished runs, each a small JSON file named by the hash of what determines it."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from xfkit.errors import InputError
from xfkit.evidence.experiments.trials import Record, Trial
from xfkit.files import cannot_write, read_versioned, versioned, write_files
from xfkit.models.behaviour import alike

FORMAT_VERSION = 1
TOLERANCE = 1e-4  # between fingerprints of the same code on different processors
LOCKS = ".locks"
Fingerprints = Sequence[Sequence[float]]


@dataclasses.dataclass(frozen=True)
class Signature:
    """What tells whether a run's code is still the same."""

    fingerprint: list[float]
    behaviour: list[float] | None = None  # of a reader's own code

    def fits(self, fingerprint: Sequence[float | None], behaviour: list[float] | None) -> bool:
        probed = behaviour is None or alike(behaviour, self.behaviour)
        return probed and agree(fingerprint, self.fingerprint)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()  # the files that have been found or written

    def find(self, trial: Trial, code: Signature | None = None) -> Record | None:
        """With a signature, only a run of the same code, in the same precision, will do."""
        for path in self._filed([trial], lambda keys: f"-{keys[0]}-"):
            with _reading(path, "trial") as content:
                record = Record(**content["record"])
                if code is None or (
                    record.precision == trial.precision
                    and code.fits(content["fingerprint"], content.get("behaviour"))
                ):
                    self.used.add(path)
                    return record
        return None

    def keep(self, trial: Trial, code: Signature, record: Record) -> None:
        label = "-".join(re.findall(r"[a-z0-9]+", trial.architecture.lower()))[:40] or "own"
        content = {
            "trial": trial.description,
            "fingerprint": _plain(code.fingerprint),
            "behaviour": code.behaviour,
            "record": dataclasses.asdict(record),
        }
        self._write("trial", f"{label}-{trial.key}-{_hash(vars(code))[:4]}", content)

    def find_pace(
        self, trials: Sequence[Trial], machine: str | None = None, prints: Fingerprints = ()
    ) -> list[float] | None:
        """The trials' seconds a step, as timed together: by this machine and code, if given."""
        for path in self._filed(trials, lambda keys: f"pace-{_hash(keys)}-"):
            with _reading(path, "pace") as content:
                same_code = all(map(agree, content["fingerprints"], prints))
                if same_code and machine in (None, content["machine"]):
                    self.used.add(path)
                    return content["seconds"]
        return None

    def keep_pace(
        self, trials: Sequence[Trial], machine: str, prints: Fingerprints, seconds: list[float]
    ) -> None:
        """Timed again, the arms would get other numbers of steps, and no run would be reused."""
        name = f"pace-{_hash([t.key for t in trials])}-{_hash([machine, prints])[:4]}"
        if held := self._lock(name):
            content = {"arms": [t.architecture for t in trials], "machine": machine}
            timing = {"fingerprints": list(map(_plain, prints)), "seconds": seconds}
            with held:
                self._write("pace", name, content | timing)

    def find_measurement(self, name: str) -> dict[str, Any] | None:
        for path in self._named(f"measurement-{name}.json"):
            with _reading(path, "measurement") as content:
                self.used.add(path)
                return content["measurement"]
        return None

    def keep_measurement(self, name: str, measurement: dict[str, Any]) -> None:
        self._write("measurement", f"measurement-{name}", {"measurement": measurement})

    def reserve(self, trial: Trial) -> contextlib.ExitStack | None:
        """The right to make this run, until it is closed; None while another sweep has it."""
        return self._lock(trial.key)

    def _filed(self, trials: Sequence[Trial], mark: Callable[[list[str]], str]) -> Iterator[Path]:
        """Format 1 also allows the precision "auto" in a name. The content says what that was."""
        for each in (trials, [trial.in_precision("auto") for trial in trials]):
            yield from self._named(mark([trial.key for trial in each]))

    def _named(self, mark: str) -> list[Path]:
        """Not the hidden twins that macOS leaves beside files on other systems' drives."""
        names = [n for n in os.listdir(self.folder) if mark in n] if self.folder.is_dir() else []
        return [self.folder / n for n in sorted(names) if n.endswith(".json") and n[0] != "."]

    def _lock(self, name: str) -> contextlib.ExitStack | None:
        import filelock  # here, so that `import xfkit` stays light

        held = contextlib.ExitStack()
        try:
            (self.folder / LOCKS).mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(self.folder / LOCKS / name, timeout=0))
        except filelock.Timeout:
            return None
        except NotImplementedError:  # some mounted drives have no locks
            pass
        except OSError as error:
            raise cannot_write(self.folder, error) from error
        return held

    def _write(self, kind: str, name: str, content: dict[str, Any]) -> None:
        write_files(self.folder, {f"{name}.json": versioned(kind, FORMAT_VERSION, content)})
        self.used.add(self.folder / f"{name}.json")


def agree(stored: Sequence[float | None], fresh: Sequence[float]) -> bool:
    pairs = zip(_plain(stored), _plain(fresh), strict=True)
    return all(a == b if a is None or b is None else abs(a - b) <= TOLERANCE for a, b in pairs)


def _plain(losses: Sequence[float | None]) -> list[float | None]:
    return [None if x is None or not math.isfinite(x) else round(x, 6) for x in losses]


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    cure = "Delete it, and the sweep will make it again."
    try:
        content = json.loads(path.read_bytes())
        newer = content["format"] == f"xfkit-{kind}" and content["format_version"] > FORMAT_VERSION
        if not newer:
            yield read_versioned(path, kind, FORMAT_VERSION)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"The stored run {path} is damaged. {cure}") from error
    if newer:
        raise InputError(f"{path} was written by a newer xfkit. Update xfkit to read it.")
