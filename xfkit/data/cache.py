"""The folder in which tokenised text is kept."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from xfkit.errors import InputError


def cache_folder() -> Path:
    """XFKIT_CACHE; or else the user's cache folder, or failing that a temporary one."""
    named = os.environ.get("XFKIT_CACHE")
    folder = Path(named or platformdirs.user_cache_dir("xfkit"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if not named:
            with contextlib.suppress(OSError):
                return Path(_temporary_cache().name)
        raise _cannot_cache(folder, error) from error
    return folder


@contextlib.contextmanager
def writing_to_cache() -> Iterator[Path]:
    """Inside, a failure of the disk is blamed on the cache, and not on the reader's text."""
    folder = cache_folder()
    try:
        yield folder
    except (OSError, InputError) as error:  # xfkit.files gives the disk's error as the cause
        if isinstance(cause := error if isinstance(error, OSError) else error.__cause__, OSError):
            raise _cannot_cache(folder, cause) from cause
        raise


@functools.cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="xfkit-", ignore_cleanup_errors=True)


def _cannot_cache(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to the cache {folder}: {error.strerror}. "
        "Make room there, or set XFKIT_CACHE to another folder."
    )
