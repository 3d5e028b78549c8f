"""A lab's source, in nbgrader's format, and the student's copy that is made from it."""

import copy
import hashlib
import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import IncludeHeaderFooter, InstantiateTests, SaveCells
from nbgrader.utils import is_grade, is_locked, is_solution

from xfkit.course.running.statements import statements
from xfkit.errors import InputError
from xfkit.files import Folder, digest_of, write_files

SEAL = "xfkit_handout"  # in a handout's metadata: tells an outdated copy from a worked one
IMPORT = re.compile(r"\bfrom (\w+)\S* import\b|\bimport ([\w., ]+)|import\w*\([\"'](\w+)")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def cell_id(cell: NotebookNode) -> str | None:
    return cell.metadata.get("nbgrader", {}).get("grade_id")


def role(cell: NotebookNode) -> str:
    """ "answer", "essay" (marked by hand), "test", "setup" (read-only code) or "other"."""
    if is_solution(cell):
        return "answer" if cell.cell_type == "code" else "essay"
    if cell.cell_type == "code" and is_locked(cell):
        return "test" if is_grade(cell) else "setup"
    return "other"


class Lab:
    def __init__(self, path: Folder) -> None:
        self.path = Path(path).expanduser().absolute()
        self.name = self.path.stem
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", self.name, re.ASCII):
            raise InputError(f"Name {self.path.name} with plain letters, digits, '-' and '_'.")
        try:
            self.source = nbformat.reads(self.path.read_text(encoding="utf-8-sig"), as_version=4)
        except OSError as error:
            raise InputError(f"Cannot read the lab {path}: {error.strerror}.") from error
        except Exception as error:  # nbformat has no one error for a file that is not its own
            raise InputError(f"{path} is not a notebook. Give the lab's source.") from error
        if not any("BEGIN SOLUTION" in cell.source for cell in self.source.cells):
            raise InputError(
                f"{path} has no solutions, so it is not a lab's source. The book's are in course/."
            )
        self.handout = self.convert()
        self.tests = {place: str(cell_id(cell)) for place, cell in self.cells("test").items()}
        self.solutions, self.handed = statements(self.source.cells), statements(self.handout.cells)
        answers = self.cells("answer")
        self.imports = {name for s in self.solutions if s.cell not in answers for name in s.imports}
        self.private_files = self._private_files()

    def convert(self, gradebook: dict[str, Any] | None = None) -> NotebookNode:
        """The student's copy, by nbgrader's own steps. Its cells are entered in a `gradebook`."""
        left_out = [IncludeHeaderFooter, InstantiateTests] + [SaveCells] * (gradebook is None)
        notebook, resources = copy.deepcopy(self.source), {"nbgrader": gradebook}
        try:
            for step in GenerateAssignment.preprocessors.default():
                if step not in left_out:
                    notebook, resources = step().preprocess(notebook, resources)
        except Exception as error:
            raise InputError(f"nbgrader refuses {self.path.name}: {error}") from error
        notebook.metadata.pop("widgets", None)
        notebook.metadata[SEAL] = _seal(notebook)
        return notebook

    def cells(self, wanted: str) -> dict[int, NotebookNode]:
        """The source's cells that have a role, by their place."""
        return {i: cell for i, cell in enumerate(self.source.cells) if role(cell) == wanted}

    def names(self, place: int | None = None) -> set[str]:
        """What a student is asked to define in one answer cell, or in them all."""
        places = [i for i in self.cells("answer") if place in (None, i)]
        return {name for s in self.handed if s.cell in places and not s.imports for name in s.binds}

    @property
    def digest(self) -> str:
        """It changes with the lab's code and marks, and with xfkit's checks or those beside it."""
        cells = [(c.source, c.metadata.get("nbgrader")) for c in self.source.cells if cell_id(c)]
        private = [(self.path.parent / path).read_bytes() for path in self.private_files]
        checks = digest_of(Path(__file__).parents[1] / "labs", "*.py")
        return digest(repr([cells, private, checks]).encode())

    def _private_files(self) -> list[Path]:
        """From beside the source, what its tests and its handout import, or name in quotes."""
        cells, folder = [*self.cells("test").values(), *self.handout.cells], self.path.parent
        texts, found = [cell.source for cell in cells if cell.cell_type == "code"], set[Path]()
        for text in texts:  # which grows, as modules import others
            imported = set(re.findall(r"\w+", " ".join(map("".join, IMPORT.findall(text)))))
            for path in folder.iterdir():
                is_code = path.suffix == ".py" or (path.name in imported and any(path.glob("*.py")))
                quoted = path.is_file() and re.search(f"[\"']{re.escape(path.name)}[\"']", text)
                if quoted or (is_code and path.stem in imported - {"xfkit"}):
                    files = {each for each in (path, *path.rglob("*")) if each.is_file()} - found
                    code = [each for each in files if each.suffix == ".py"]
                    texts += [each.read_text(encoding="utf-8", errors="replace") for each in code]
                    found |= {each for each in files if each.suffix not in (".ipynb", ".pyc")}
        return sorted(path.relative_to(folder) for path in found)


def notebook_bytes(notebook: NotebookNode) -> bytes:
    return (nbformat.writes(notebook) + "\n").encode(errors="replace")


def hand_out(sources: Folder, out: Folder) -> list[Path]:
    """Write the student's copy of a lab, or of each in a folder: no solutions, no hidden tests."""
    given, folder = Path(sources).expanduser(), Path(out).expanduser()
    labs = [Lab(path) for path in (sorted(given.glob("*.ipynb")) if given.is_dir() else [given])]
    if not labs:
        raise InputError(f"{sources} has no notebooks. The book's labs are in course/.")
    paths = [folder / lab.path.name for lab in labs]
    for lab, path in zip(labs, paths, strict=True):
        if path.exists() and not _is_untouched(path, lab):
            raise InputError(
                f"{path} is not an untouched handout, and the work in it would be lost. "
                "Choose another folder, or move that file. Nothing was written."
            )
    write_files(folder, {lab.path.name: notebook_bytes(lab.handout) for lab in labs})
    return paths


def _is_untouched(path: Path, lab: Lab) -> bool:
    try:
        old = nbformat.read(path, as_version=4)
        return _seal(old) in (old.metadata.get(SEAL), lab.handout.metadata[SEAL])
    except Exception:  # a damaged notebook may hold work too
        return False


def _seal(notebook: NotebookNode) -> str:
    cells = [(cell.source, cell.get("outputs") or []) for cell in notebook.cells]
    return digest(repr(cells).encode())
