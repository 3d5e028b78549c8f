"""An edition of the book: where its xfkit is installed from, and where Colab finds its pages."""

import copy
import json
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from html import escape
from pathlib import Path

import yaml
from nbformat import NotebookNode

from xfkit.editions import edition
from xfkit.errors import InputError

BRANCH = "published"
COLAB = "https://colab.research.google.com/github"
GITHUB = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)")
RELATIVE_LINK = re.compile(r"(?<=\]\()([\w./-]+\.(?:ipynb|md))(?=[#)])")


def git(folder: Path, *words: str | Path) -> str:
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise InputError(f"git {words[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


@dataclass(frozen=True)
class Edition:
    repository: str
    commit: str
    tag: str = ""  # with none, it is the latest edition, which the next one replaces

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(https|file)://[\w%~:./-]+", self.repository):
            raise InputError(
                "The repository's address must look like https://github.com/OWNER/NAME, "
                f"not {self.repository!r}."
            )
        if not re.fullmatch(r"([A-Za-z0-9][\w.-]*)?", self.tag, re.ASCII):
            raise InputError(f"Name the tag with letters, digits, '.' and '-', not {self.tag!r}.")

    @property
    def folder(self) -> str:
        """Its place on the published branch, and so on the site."""
        return f"editions/{self.tag}/" if self.tag else ""

    def colab(self, path: str) -> str | None:
        """Colab opens notebooks from GitHub only."""
        if not (found := GITHUB.fullmatch(self.repository)):
            return None
        return f"{COLAB}/{found[1]}/blob/{BRANCH}/{self.folder}notebooks/{path}"

    def buttons(self, path: str, pdf: bool) -> str:
        links = {"Open in Colab": self.colab(path)}
        if pdf:
            links["The book as a PDF"] = posixpath.relpath("book.pdf", posixpath.dirname(path))
        shown = [f'<a href="{escape(to)}">{words}</a>' for words, to in links.items() if to]
        return f'<p class="xf-buttons">{" ".join(shown)}</p>' if shown else ""

    def stamped(self, notebook: NotebookNode) -> NotebookNode:
        """A copy whose first cell installs this edition's xfkit."""
        notebook = copy.deepcopy(notebook)
        (cell,) = (c for c in notebook.cells if "install" in c.metadata.get("tags", []))
        values = {"SOURCE": f"git+{self.repository}@{self.commit}", "EDITION": edition()}
        cell.source = re.sub(
            r'(?m)^XFKIT_(\w+) = "".*',
            lambda line: f"XFKIT_{line[1]} = {json.dumps(values[line[1]])}",
            cell.source,
        )
        return notebook

    def for_colab(self, notebook: NotebookNode, path: str) -> NotebookNode:
        """Stamped, and with whole addresses for its links, since Colab opens a file alone."""

        def address(link: re.Match[str]) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link[1]))
            page = f"{self.repository}/blob/{self.commit}/{target}"
            return page if target.endswith(".md") else self.colab(target) or page

        notebook = self.stamped(notebook)
        for cell in notebook.cells:
            if cell.cell_type == "markdown" and self.colab(path):
                cell.source = RELATIVE_LINK.sub(address, cell.source)
        return notebook


def find_edition(root: Path, repository: str = "", tag: str = "") -> Edition | None:
    """Of the commit in `root`, at the address given or the one in _config.yml, if there is one."""
    config = yaml.safe_load((root / "_config.yml").read_text(encoding="utf-8"))
    address = (repository or config["repository"]["url"] or "").strip()
    if not address:
        return None
    return Edition(address.rstrip("/").removesuffix(".git"), git(root, "rev-parse", "HEAD"), tag)


def build_wheel(root: Path, out: Path) -> Path:
    """xfkit's, from a copy of its sources, so that no earlier build's files can get in."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(root / "xfkit", Path(folder, "xfkit"))
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(root / name, folder)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir"]
        subprocess.run([*command, out.resolve()], cwd=folder, check=True, capture_output=True)
    return next(out.glob("xfkit-*.whl"))
