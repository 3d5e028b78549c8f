"""`xfkit handout` and `xfkit grade`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from xfkit import course
from xfkit.errors import InputError


def handout(
    sources: Annotated[Path, Argument(help="A lab's source, or a folder of them.")],
    out: Annotated[Path, Option(help="The folder for the students' copies.")] = Path("handouts"),
) -> None:
    """Make the students' copies of labs, without solutions or hidden tests."""
    print(*course.hand_out(sources, out), sep="\n")


def grade(
    source: Annotated[Path, Argument(help="The lab's source, such as course/lab1.ipynb.")],
    submissions: Annotated[
        Path | None, Argument(help="A folder, zip or notebook. Leave it out if nothing is new.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for marks and feedback.")] = Path("marks"),
    roster: Annotated[
        Path | None, Option(help="The class list, or your platform's gradebook, as a CSV.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The roster's. Default: detected.")] = None,
    decide: Annotated[
        list[str] | None,
        Option(metavar="FILE=WHAT", help="A file's number, and a student, count, drop or undo."),
    ] = None,
    seconds: Annotated[float, Option(help="The time for each test.")] = 30,
    gigabytes: Annotated[float, Option(help="The memory for each student.")] = 3,
    workers: Annotated[int | None, Option(help="Students at once. Default: by cores.")] = None,
    unconfined: Annotated[
        bool, Option("--unconfined", help="Run the students' code with your rights: no sandbox.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the rows, and nothing else.")] = False,
) -> None:
    """Grade a lab, with each student's code in a sandbox. It resumes."""
    rows = course.grade(
        source,
        submissions,
        out,
        roster=roster,
        encoding=encoding,
        decide=[_decision(word) for word in decide or []],
        seconds=seconds,
        gigabytes=gigabytes,
        workers=workers,
        unconfined=unconfined,
    )
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        if row["notes"] or row["status"] == "missing":
            line = f"{row['student']}: {row['status']}. {row['notes']}".strip()
            print("".join(c if c.isprintable() else " " for c in line))
    counts = Counter(row["status"] for row in rows)
    print(", ".join(f"{n} {status}" for status, n in counts.items()) or "No students", end=". ")
    print(f"The marks are in {out / source.stem}.csv")
    if (upload := out / "upload" / f"{source.stem}.csv").exists():
        print(f"Import {upload} into your platform.")


def _decision(word: str) -> tuple[int, str]:
    number, _, what = word.partition("=")
    if not (number.strip().isdecimal() and what.strip()):
        raise InputError(f"--decide takes a file's number and a word, as in 7=drop, not {word!r}.")
    return int(number), what
