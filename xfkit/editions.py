"""Tell a reader whose xfkit is not the one that their notebook was published with."""

import hashlib
from pathlib import Path

from xfkit.errors import warn

PACKAGE = Path(__file__).parent


def edition() -> str:
    """A digest of the code and the recorded runs. It is the same however xfkit was installed."""
    digest = hashlib.sha256()
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.glob("evidence/catalogue/recorded/*.json")]
    for name in sorted(path.relative_to(PACKAGE).as_posix() for path in files):
        if "/." not in f"/{name}":  # an editor's or a file manager's leavings
            digest.update(name.encode() + (PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def check_edition(expected: str, source: str) -> None:
    """Warn if this xfkit is not the edition `expected`, which pip can install from `source`.

    The first cell of a published notebook calls it.
    """
    if (installed := edition()) != expected:
        warn(
            f"This notebook belongs to edition {expected} of xfkit, and you have {installed}, so "
            "its results may differ from its text. To change, run this and restart the kernel:\n"
            f'%pip install --force-reinstall --no-deps "{source}"'
        )
