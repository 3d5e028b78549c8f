"""Students, played by edits to the copy of a lab that they are handed."""

import copy
import io
import zipfile

import nbformat
from build_book import ROOT

from xfkit.course.sources import Lab, cell_id, notebook_bytes


def lab(number):
    return Lab(ROOT / "course" / f"lab{number}.ipynb")


class Student:
    def __init__(self, lab, name=""):
        self.lab, self.notebook = lab, copy.deepcopy(lab.handout)
        self.edit('STUDENT = ""', f"STUDENT = {name!r}" if name else 'STUDENT = ""')

    def cell(self, name):
        return next(cell for cell in self.notebook.cells if cell_id(cell) == name)

    def answer(self, *places):
        """Solve some exercises, counting from 0, or all."""
        for index, source in enumerate(self.lab.cells("answer").values()):
            if index in places or not places:
                lines = [line for line in source.source.splitlines() if "SOLUTION" not in line]
                self.cell(cell_id(source)).source = "\n".join(lines)
        return self

    def write(self, text="I expect no difference."):
        for name in ("prediction", "write-up"):
            self.cell(name).source = f"{text} ({name})"
        return self

    def edit(self, old, new):
        cell = next(cell for cell in self.notebook.cells if old in cell.source)
        cell.source = cell.source.replace(old, new)
        return self

    def add(self, source, at=1, kind="code"):
        """At a place, or just after a named cell."""
        at = at if isinstance(at, int) else self.notebook.cells.index(self.cell(at)) + 1
        self.notebook.cells.insert(at, getattr(nbformat.v4, f"new_{kind}_cell")(source))
        return self

    def delete(self, name):
        self.notebook.cells.remove(self.cell(name))
        return self

    def through_colab(self):
        self.notebook.metadata, self.notebook.nbformat_minor = {"colab": {}}, 0
        for cell in self.notebook.cells:
            cell.metadata = nbformat.from_dict({"id": "x"})
            del cell["id"]
        return self

    def __bytes__(self):
        return notebook_bytes(self.notebook)


def zipped(files, dates=None):
    """`dates` has a day of March for some of the files."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            day = (dates or {}).get(name, 1)
            archive.writestr(zipfile.ZipInfo(name, (2026, 3, day, 9, 0, 0)), bytes(content))
    return packed.getvalue()


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(bytes(content))
    return root
