"""The totals, in the form in which a course platform takes back its own gradebook."""

import csv
import io
import re

from xfkit.course.roster import Roster, Student, plain

SIGNS = {  # the headings that show whose gradebook a roster is
    "Canvas": ("Student|LastName", "ID", "Section"),
    "Brightspace": ("End-of-Line Indicator",),
    "Blackboard": ("Username", r"Last Access|Availability|.*\[Total Pts: .*"),
    "Moodle's worksheet": ("Identifier", "Grade", "Maximum [Gg]rade"),
    "Moodle": ("Last downloaded from this course",),
}
KEPT = {  # the columns that each needs back
    "Canvas": "Student|(Last|First)Name|(SIS (User|Login) |Integration )?ID|Root Account|Section",
    "Brightspace": "OrgDefinedI[dD]|Username",
    "Blackboard": "Username",
    "Moodle's worksheet": r"Identifier|Full name|Maximum [Gg]rade|Last modified \(grade\)",
    "Moodle": "ID number|Email address|Username",
}
COLUMNS = {  # how each heads an assignment's marks
    "Canvas": r"(?P<title>.*) \(\d+\)",
    "Brightspace": r"(?P<title>.*) Points Grade( <.*?MaxPoints:(?P<most>[\d.]+).*)?",
    "Blackboard": r"(?P<title>.*) \[Total Pts: (up to )?(?P<most>[\d.]+).*",
    "Moodle's worksheet": "Grade",
    "Moodle": r"(\w+: )?(?P<title>.*) \(Real\)",
}


def for_platform(
    roster: Roster, lab: str, totals: dict[Student, float], out_of: float
) -> bytes | None:
    """Only this lab and those with a total: an empty cell, or an old one, would change a mark."""
    header = list(roster.rows[0])
    fits = (name for name, signs in SIGNS.items() if all(_matching(s, header) for s in signs))
    if not (platform := next(fits, None)):
        return None
    kept = _matching(KEPT[platform], header)
    columns = filter(None, (re.fullmatch(COLUMNS[platform], heading) for heading in header))
    own = [match for match in columns if plain(match.groupdict().get("title", lab)) == plain(lab)]
    column, most = lab + " Points Grade" * (platform == "Brightspace"), ""
    if len(own) == 1:
        points = (row for row in roster.rows if plain(row[header[0]]) == "pointspossible")
        stated = [own[0].groupdict().get("most"), next(points, {}).get(own[0][0])]
        stated += [roster.rows[0][each] for each in _matching("Maximum [Gg]rade", header)]
        column, most = own[0][0], next(filter(None, stated), "").replace(",", ".")
    scale = float(most) if re.fullmatch(r"\d+(\.\d+)?", most) and float(most) else out_of
    rows = [[*kept, column]]
    if platform == "Canvas":
        rows.append(["Points Possible", *[""] * (len(kept) - 1), f"{scale:g}"])
    for student, total in totals.items():
        mark = round(total * scale / out_of, 2) if out_of else total
        rows.append([*(_as_text(student.cells[each]) for each in kept), f"{mark:g}"])
    if platform == "Brightspace":
        rows = [[*row, "#" if i else "End-of-Line Indicator"] for i, row in enumerate(rows)]
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)  # as Blackboard asks
    return text.getvalue().encode(errors="replace")


def _matching(form: str, header: list[str]) -> list[str]:
    return [heading for heading in header if re.fullmatch(form, heading)]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a formula. A lone dash is Moodle's "never"."""
    return re.sub(r"^(?=[=+@-].)", "'", cell)
