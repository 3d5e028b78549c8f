"""Where the `xfkit` command starts. It hears Ctrl-C before it imports anything slow."""

import os
import signal
import traceback
from types import FrameType


def start() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    from xfkit.cli import main

    main()


def _interrupt(_: int, frame: FrameType | None) -> None:
    """An exception in the middle of an import can be swallowed, or crash torch. So just leave."""
    if any("importlib._bootstrap" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)):
        os._exit(130)
    raise KeyboardInterrupt


if __name__ == "__main__":
    start()
