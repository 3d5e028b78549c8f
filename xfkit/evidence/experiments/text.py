"""Tables and times, for a terminal."""

from collections.abc import Mapping, Sequence


def aligned(rows: Sequence[Mapping[str, str]]) -> str:
    """Rows that share their keys, as columns: the first to the left, the rest to the right."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    first, *rest = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], rest)]).rstrip()
        for line in lines
    )


def signed(difference: float) -> str:
    """To three decimals. What rounds to zero has no sign."""
    return f"{difference:+.3f}" if round(difference, 3) else "0.000"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
