"""Where checkpoints and runs go, and how their files are written and read safely."""

import json
import os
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


def cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Anything saved there before is intact. "
        "Make room, or choose another folder."
    )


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
    if content.get("format_version") != version:
        raise InputError(
            f"{folder} has {kind} format {content.get('format_version')!r}, and this xfkit "
            f"reads format {version}. Update xfkit."
        )
    return content
