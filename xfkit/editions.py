"""Tell a reader whose xfkit is not the one that their notebook was published with."""

from pathlib import Path

from xfkit.errors import warn
from xfkit.files import digest_of

PACKAGE = Path(__file__).parent


def edition() -> str:
    """A digest of the code and the recorded runs. It is the same however xfkit was installed."""
    return digest_of(PACKAGE, "**/*.py", "**/*.pyi", "evidence/catalogue/recorded/*.json")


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
