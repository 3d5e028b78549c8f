"""The totals, in the form in which a course platform takes back its own gradebook."""

import csv
import io
import re
from typing import NamedTuple

from xfkit.course.intake.roster import ListedStudent, Roster, plain
from xfkit.files import no_formula


class Platform(NamedTuple):
    """Patterns for the headings of its gradebook."""

    signs: tuple[str, ...]  # show that a roster is this platform's
    kept: str  # the columns that it needs back
    marks: str  # an assignment's column


CANVAS = Platform(
    ("Student|LastName", "ID", "Section"),
    "Student|(Last|First)Name|(SIS (User|Login) |Integration )?ID|Root Account|Section",
    r"(?P<title>.*) \(\d+\)",
)
BRIGHTSPACE = Platform(
    ("End-of-Line Indicator",),
    "OrgDefinedI[dD]|Username",
    r"(?P<title>.*) Points Grade( <.*?MaxPoints:(?P<most>[\d.]+).*)?",
)
BLACKBOARD = Platform(
    ("Username", r"Last Access|Availability|.*\[Total Pts: .*"),
    "Username",
    r"(?P<title>.*) \[Total Pts: (up to )?(?P<most>[\d.]+).*",
)
MOODLE_WORKSHEET = Platform(
    ("Identifier", "Grade", "Maximum [Gg]rade"),
    r"Identifier|Full name|Maximum [Gg]rade|Last modified \(grade\)",
    "Grade",
)
MOODLE = Platform(
    ("Last downloaded from this course",),
    "ID number|Email address|Username",
    r"(\w+: )?(?P<title>.*) \(Real\)",
)


def for_platform(
    roster: Roster, lab: str, totals: dict[ListedStudent, float], out_of: float
) -> bytes | None:
    """Only this lab and those with a total: an empty cell, or an old one, would change a mark."""
    header = list(roster.rows[0])
    for platform in (CANVAS, BRIGHTSPACE, BLACKBOARD, MOODLE_WORKSHEET, MOODLE):
        if all(_matching(sign, header) for sign in platform.signs):
            break
    else:
        return None
    kept, (column, most) = _matching(platform.kept, header), _column(platform, roster, lab)
    scale = float(most) if re.fullmatch(r"\d+(\.\d+)?", most) and float(most) else out_of
    rows = [[*kept, column]]
    if platform is CANVAS:
        rows.append(["Points Possible", *[""] * (len(kept) - 1), f"{scale:g}"])
    for student, total in totals.items():
        mark = round(total * scale / out_of, 2) if out_of else total
        cells = (student.cells[each] for each in kept)  # a lone dash is Moodle's "never"
        rows.append([*(no_formula(c) if len(c) > 1 else c for c in cells), f"{mark:g}"])
    if platform is BRIGHTSPACE:
        rows = [[*row, "#" if i else "End-of-Line Indicator"] for i, row in enumerate(rows)]
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)  # as Blackboard asks
    return text.getvalue().encode(errors="replace")


def _column(platform: Platform, roster: Roster, lab: str) -> tuple[str, str]:
    """The lab's heading, and the points that the gradebook states for it, if it has the lab."""
    header = list(roster.rows[0])
    columns = filter(None, (re.fullmatch(platform.marks, heading) for heading in header))
    own = [match for match in columns if plain(match.groupdict().get("title", lab)) == plain(lab)]
    if len(own) != 1:
        return f"{lab} Points Grade" if platform is BRIGHTSPACE else lab, ""
    heading = own[0].string
    stated = [own[0].groupdict().get("most")]
    stated += [row[heading] for row in roster.rows if plain(row[header[0]]) == "pointspossible"]
    stated += [roster.rows[0][each] for each in _matching("Maximum [Gg]rade", header)]
    return heading, next(filter(None, stated), "").replace(",", ".")


def _matching(form: str, header: list[str]) -> list[str]:
    return [heading for heading in header if re.fullmatch(form, heading)]
