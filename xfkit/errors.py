"""The one error that means "the input is wrong", and the checks that raise it."""

import difflib
import math
import warnings
from collections.abc import Collection

LARGEST_COUNT, LARGEST_NUMBER = 10**12, 1e38  # far past any use, and short of any overflow
MOST_AT_ONCE = 256  # threads or processes


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the cure."""


class TrainingWarning(UserWarning):
    """Something the user should know, though the work goes on."""


def warn(message: str) -> None:
    # Not warnings.warn, which shows a message only once: the second run needs it as much.
    warnings.warn_explicit(message, TrainingWarning, "xfkit", 0)


def nearest(name: str, known: Collection[str]) -> str:
    matches = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def check_choice(what: str, name: object, known: Collection[str]) -> None:
    """Refuse a name that is not known, suggesting the nearest that is."""
    if isinstance(name, str) and name in known:
        return
    hint = nearest(str(name), known)
    raise InputError(f"Unknown {what} {name!r:.80}.{hint} Choose from: {', '.join(known)}.")


def check_count(what: str, value: object, least: int = 1, most: int = LARGEST_COUNT) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r:.60}.")
    if value > most:
        raise InputError(f"{what} must be at most {most:,}, not {value!r:.60}.")


def check_number(what: str, value: object, least: float = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{what} must be a number, not {value!r}.")
    if not least <= value < math.inf:
        raise InputError(f"{what} must be finite and at least {least}, not {value!r}.")
    if value > LARGEST_NUMBER:
        raise InputError(f"{what} must be at most {LARGEST_NUMBER:g}, not {value!r:.60}.")


def check_switch(what: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{what} must be True or False, not {value!r}.")


def check_seed(seed: int) -> None:
    check_count("seed", seed, least=0, most=2**63 - 1)
