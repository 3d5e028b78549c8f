"""Let a notebook's Run All get past a wrong answer."""

import os
import sys
from typing import Any


def keep_going() -> None:
    """From here on, an error ends its own cell and is shown, but the later cells still run.

    An interrupt still stops them. It does nothing in grading, or outside a notebook.
    """
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    if shell and not os.environ.get("NBGRADER_EXECUTION"):
        # A front end may stop at an error output or at a failed reply, and Colab ignores tags.
        shell._showtraceback = _show_as_text
        shell.events.register("post_run_cell", _forgive)


def _show_as_text(kind: type, error: BaseException, lines: Any) -> None:
    print(*getattr(lines, "stb", lines), sep="\n", file=sys.stderr)  # Colab wraps some in `stb`


def _forgive(result: Any) -> None:
    if result and not isinstance(result.error_in_exec, KeyboardInterrupt):
        result.error_before_exec = result.error_in_exec = None
