"""Where results go, and the one way to write a file, to lock one, and to read it back."""

import contextlib
import csv
import hashlib
import io
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from xfkit.errors import InputError
from xfkit.version import __version__

Folder = str | os.PathLike[str]


def set_home(folder: Folder) -> None:
    """Keep checkpoints and runs under `folder`: relative names are then looked up there.

    It sets XFKIT_HOME, which the command line reads too.
    """
    os.environ["XFKIT_HOME"] = str(Path(folder).expanduser().absolute())


def locate(folder: Folder) -> Path:
    return Path(os.environ.get("XFKIT_HOME", "")).expanduser() / Path(folder).expanduser()


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write them all before renaming any, so that a full disk leaves the old ones whole."""
    partial = {name: folder / f".{name}.partial" for name in files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, content in files.items():
                with partial[name].open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            for name in files:
                partial[name].replace(folder / name)
        finally:
            for path in partial.values():
                path.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error


def save_file(path: Folder, content: bytes) -> None:
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give the name of a file.")
    write_files(file.parent, {file.name: content})


def save_csv(path: Folder, rows: Sequence[Mapping[str, object]]) -> None:
    table = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    table.writeheader()
    table.writerows({column: no_formula(cell) for column, cell in row.items()} for row in rows)
    save_file(path, text.getvalue().encode("utf-8-sig", "replace"))  # the mark tells Excel


def no_formula(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like one."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def lock(path: Path, wait: bool = False) -> contextlib.ExitStack | None:
    """Held until it is closed. None if another process holds it, unless we `wait`."""
    import filelock  # here, so that `import xfkit` stays light

    held = contextlib.ExitStack()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held.enter_context(filelock.FileLock(path, timeout=-1 if wait else 0))
    except filelock.Timeout:
        return None
    except NotImplementedError:  # some mounted drives have no locks
        pass
    except OSError as error:
        raise cannot_write(path.parent, error) from error
    return held


def cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Anything saved there before is intact. "
        "Make room, or choose another folder."
    )


def digest_of(folder: Path, *patterns: str) -> str:
    """Of some files' names and text. It is the same whatever the system's line ends."""
    digest = hashlib.sha256()
    for name in sorted(
        p.relative_to(folder).as_posix() for each in patterns for p in folder.glob(each)
    ):
        if "/." not in f"/{name}":  # an editor's or a file manager's leavings
            digest.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def versioned(kind: str, version: int, content: dict[str, Any]) -> bytes:
    """JSON that says which format it is in."""
    header = {"format": f"xfkit-{kind}", "format_version": version, "xfkit_version": __version__}
    return json.dumps(header | content, indent=1).encode() + b"\n"


def read_json(path: Path, cure: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))  # from bytes, json detects a BOM and UTF-16
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). {cure}") from error


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    folder = path.parent
    if not path.is_file():
        cause = f"it has no {path.name}" if folder.is_dir() else "there is no such folder"
        cure = "Give a folder made by `xfkit train --out`."
        if (folder / "config.json").exists():
            cure = "For one of transformers', use xfkit.from_pretrained, and then xfkit.save."
        raise InputError(f"{folder} is not a {kind}: {cause}. {cure}")
    content = read_json(path, "Copy or save it again.")
    if content.get("format") != f"xfkit-{kind}":
        raise InputError(f"{folder} is not a {kind}: its {path.name} was not written by xfkit.")
    if content.get("format_version") not in range(1, version + 1):
        raise InputError(
            f"{folder} has {kind} format {content.get('format_version')!r}, and this xfkit "
            f"reads up to format {version}. Update xfkit."
        )
    return content
