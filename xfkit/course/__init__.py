"""For instructors: make the students' copies of labs, and grade what comes back. Needs nbgrader.

`grading` joins three folders: `intake` says whose a file is, `running` tests it, and `marks` keeps
and reports the results.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from xfkit.errors import InputError

if TYPE_CHECKING:
    from xfkit.course.grading import grade
    from xfkit.course.sources import hand_out

__all__ = ["grade", "hand_out"]


def __getattr__(name: str) -> Any:
    """Loaded when asked for, so that the other commands start without nbgrader."""
    module = {"grade": "grading", "hand_out": "sources"}.get(name)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("nbgrader") is None:
        raise InputError('This needs nbgrader. In the repository, run: pip install ".[grading]"')
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
