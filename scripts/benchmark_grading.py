"""Time `xfkit grade` on a class, on two cores. Keep the machine idle.

    python scripts/benchmark_grading.py [--students 120] [--lab 5]

Every student answers everything, and saves a plot. One in twenty has an endless loop.
"""

import argparse
import base64
import copy
import tempfile
import time
from collections import Counter
from pathlib import Path

import nbformat
from build_book import ROOT, code_cells

from xfkit import course, figures
from xfkit.compute.fast import processor_name
from xfkit.course.sources import Lab, notebook_bytes

LOOP = "while True: pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=120)
    parser.add_argument("--lab", type=int, default=5)
    arguments = parser.parse_args()
    lab = Lab(ROOT / "course" / f"lab{arguments.lab}.ipynb")
    plot = {"image/png": base64.b64encode(figures.anatomy().png).decode()}
    with tempfile.TemporaryDirectory() as export, tempfile.TemporaryDirectory() as marks:
        for number in range(arguments.students):
            notebook = copy.deepcopy(lab.handout)
            for index, (place, cell) in enumerate(lab.cells("answer").items()):
                opening = LOOP if index == 0 and number % 20 == 0 else "# my answer"
                notebook.cells[place].source = cell.source.replace("### BEGIN SOLUTION", opening)
            for place in lab.cells("essay"):
                notebook.cells[place].source = f"The words of student {number}."
            code_cells(notebook)[-2].outputs = [nbformat.v4.new_output("display_data", plot)]
            Path(export, f"student {number:03}.ipynb").write_bytes(notebook_bytes(notebook))
        started = time.perf_counter()
        rows = course.grade(lab.path, export, marks, workers=2, progress=False)
    minutes = (time.perf_counter() - started) / 60
    print(f"{len(rows)} submissions of {lab.name} in {minutes:.1f} min on {processor_name()}")
    print("Students with each mark for code:", dict(Counter(row["code"] for row in rows)))


if __name__ == "__main__":
    main()
