"""Execute every notebook, then build the site and the slides.

    python scripts/build_book.py [--profile smoke|laptop|gpu] [--out FOLDER]

A notebook is executed again only if its code, xfkit or requirements.txt has changed.
"""

import argparse
import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import build_live
import nbformat
import slides
import yaml
from filelock import FileLock, Timeout
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from searching import mend_search
from stamping import Edition, build_wheel, find_edition

from xfkit.errors import InputError
from xfkit.training import get_profile

ROOT = Path(__file__).parents[1]
WIDGET = "application/vnd.jupyter.widget-view+json"
WHEEL_MARK = "<!-- the wheel -->"
CELL_SECONDS = 1800
PAGE_BYTES = 1_500_000
UTF8 = os.environ | {"PYTHONIOENCODING": "utf-8"}  # on Windows, a pipe has another encoding
ONE_THREAD = UTF8 | {"OMP_NUM_THREADS": "1"}  # the notebooks run side by side


class BuildError(Exception):
    pass


def contents(root: Path) -> dict:
    return yaml.safe_load((root / "_toc.yml").read_text(encoding="utf-8"))


def pages(root: Path = ROOT) -> list[str]:
    """In the order of reading, without their suffixes."""
    toc = contents(root)
    return [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]


def chapters(root: Path = ROOT) -> list[str]:
    numbered = (part for part in contents(root)["parts"] if part.get("numbered"))
    return [page["file"] for part in numbered for page in part["chapters"]]


def solutions() -> list[Path]:
    return sorted(ROOT.glob("course/*.ipynb"))


def notebooks(root: Path = ROOT) -> list[Path]:
    """The book's notebooks, all of which must be in the table of contents."""
    found = sorted(p for p in root.glob("book/**/*.ipynb") if ".ipynb_checkpoints" not in p.parts)
    for path in found:
        if path.relative_to(root).with_suffix("").as_posix() not in pages(root):
            raise BuildError(f"{path.relative_to(root)} is not in _toc.yml.")
    return found


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def digest(source: Path) -> str:
    """Of all that a notebook's outputs depend on."""
    found = hashlib.sha256((ROOT / "requirements.txt").read_bytes())
    for file in sorted((ROOT / "xfkit").rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            found.update(file.read_bytes())
    cells = [(cell.source, cell.metadata.get("tags")) for cell in code_cells(read(source))]
    found.update(repr(cells).encode())
    return found.hexdigest()[:12]


def execute(source: Path, profile: str, cache: Path, wait: bool = True) -> Path:
    """papermill's copy of a notebook, which is made unless the cache has it.

    If another process is making it, this waits, or else raises `Timeout`.
    """
    name = f"{source.parent.name}-{source.stem}.{profile}"  # a lab and its solution share a stem
    executed = cache / f"{name}.{digest(source)}.ipynb"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / f"{name}.lock", blocking=wait):
        if not executed.exists():
            for stale in cache.glob(f"{name}.*.ipynb"):
                stale.unlink()
            papermill(source, profile, executed)
    return executed


def execute_all(profile: str, cache: Path, workers: int | None = None) -> dict[Path, Path]:
    """The book's notebooks. Processes that ask at once share the work."""

    def unless_taken(source: Path) -> None:
        with contextlib.suppress(Timeout):
            execute(source, profile, cache, wait=False)

    workers = workers or (1 if profile == "gpu" else min(4, os.cpu_count() or 1))
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(unless_taken, notebooks()))
    return {source: execute(source, profile, cache) for source in notebooks()}


def papermill(source: Path, profile: str, executed: Path) -> None:
    """Run a notebook alone, in an empty folder."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / source.name
        command = [sys.executable, "-m", "papermill", str(source), str(copy), "--cwd", folder]
        command += ["-p", "PROFILE", profile, "--execution-timeout", str(CELL_SECONDS)]
        command += ["--no-request-save-on-cell-execute", "--autosave-cell-every=0"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=ONE_THREAD)
        if done.returncode:
            raise BuildError(f"{source.name} failed:\n{done.stderr[-4000:]}")
        # A kernel flushes on a timer, so on a busy machine one line can arrive as two outputs.
        nbformat.write(CoalesceStreamsPreprocessor().preprocess(read(copy), {})[0], copy)
        shutil.move(copy, executed)
    print(f"executed {source.name} in {time.monotonic() - started:.0f} s", flush=True)


def nbval(path: Path) -> subprocess.CompletedProcess[str]:
    """Run an executed notebook again, and compare the outputs that are marked."""
    command = [sys.executable, "-m", "pytest", "-q", "--nbval-lax", "--nbval-current-env"]
    command += ["--disable-plugin-autoload", "-p", "nbval"]  # the others only slow its start
    command += [f"--nbval-cell-timeout={CELL_SECONDS}", "-p", "no:cacheprovider", path.name]
    return subprocess.run(
        command, cwd=path.parent, capture_output=True, encoding="utf-8", env=ONE_THREAD
    )


def shown_outputs(cell: NotebookNode, name: str) -> list[NotebookNode]:
    """An executed cell's outputs, less progress bars and what needs a live kernel."""
    if cell.execution_count is None or any(o.output_type == "error" for o in cell.outputs):
        raise BuildError(f"{name} has a cell that was not executed:\n{cell.source}")
    for output in cell.outputs:
        if output.get("name") == "stderr" and "Warning" in output.text:
            raise BuildError(f"{name} gave a warning:\n{output.text}")
    return [
        o for o in cell.outputs if o.get("name") != "stderr" and WIDGET not in o.get("data", {})
    ]


def page(source: Path, executed: Path) -> NotebookNode:
    """The source's text with the executed copy's outputs."""
    notebook = read(source)
    ran = code_cells(read(executed))
    ran = [cell for cell in ran if "injected-parameters" not in cell.metadata.get("tags", [])]
    for cell, done in zip(code_cells(notebook), ran, strict=True):
        cell.execution_count, cell.outputs = done.execution_count, shown_outputs(done, source.name)
    return notebook


def build_site(
    executed: dict[Path, Path], out: Path, edition: Edition | None = None, pdf: bool = False
) -> Path:
    """With an `edition`, its notebooks get buttons. `pdf` promises a book.pdf to link to."""
    stage, site = out / "stage", out / "html"
    for folder in (stage, site):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "book", stage / "book")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(ROOT / name, stage)
    live, wheel = build_live.build(), None if edition else build_wheel(ROOT, stage)
    still = (live / "writing.html").read_text(encoding="utf-8")
    for source, copy in executed.items():
        notebook, name = page(source, copy), source.relative_to(ROOT).as_posix()
        if edition:
            notebook = edition.stamped(notebook)
            title, _, text = notebook.cells[0].source.partition("\n")
            buttons = edition.buttons(name, pdf and source.parent.name == "book")
            notebook.cells[0].source = f"{title}\n\n{buttons}\n{text}"
        for cell in notebook.cells:
            # The front page trains no model to draw a still from.
            cell.source = cell.source.replace('<div data-live="writing"></div>', still)
            cell.source = cell.source.replace(WHEEL_MARK, offer(wheel) if wheel else "")
            cell.source = re.sub(r"\*\*Read first:.*", with_links, cell.source)
        nbformat.write(notebook, stage / name)
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    command = [*jupyter_book, "build", str(stage), "--all", "-W", "--keep-going", "-n", "-q"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=UTF8)
    if done.returncode:
        raise BuildError(f"Jupyter Book failed:\n{done.stderr[-4000:]}")
    shutil.move(stage / "_build" / "html", site)
    shutil.copytree(live, site / "_static" / "live", ignore=shutil.ignore_patterns("*.html"))
    for path in site.glob("book/**/*.html"):
        load_live_models(path, site)
        link_claims(path, site)
        if (size := path.stat().st_size) > PAGE_BYTES:
            raise BuildError(f"{path.name} has {size:,} bytes, and may have {PAGE_BYTES:,}.")
    mend_search(site)
    if wheel:
        shutil.move(wheel, site)
    build_slides(stage, site)
    return site


def offer(wheel: Path) -> str:
    """A site with no repository has no other way to give its reader xfkit."""
    return (
        f'Without the repository, download <a href="../{wheel.name}">{wheel.name}</a> and give '
        "`pip install` that file in place of the dot."
    )


def with_links(titles: re.Match[str]) -> str:
    """A lab travels alone, so only its page on the site links to the chapters that it names."""
    line = titles[0]
    for name in chapters():
        title = read(ROOT / f"{name}.ipynb").cells[0].source.partition("\n")[0].removeprefix("# ")
        line = line.replace(f"*{title}*", f"[*{title}*](../../{name}.ipynb)")
    return line


def load_live_models(path: Path, site: Path) -> None:
    """Only a page that has one gets their script, which waits for the text."""
    if "<div data-live=" in (html := path.read_text(encoding="utf-8")):
        live = "../" * len(path.parent.relative_to(site).parts) + "_static/live/live"
        tags = f'<link rel="stylesheet" href="{live}.css"><script defer src="{live}.js"></script>'
        path.write_text(html.replace("</head>", f"{tags}</head>", 1), encoding="utf-8")


def link_claims(path: Path, site: Path) -> None:
    """A notebook travels alone, so only on the site do its claims link to their cards."""
    board = Path(os.path.relpath(site / "book" / "scoreboard.html", path.parent)).as_posix()
    link = rf'<a class="reference internal" href="{board}#\1">\2</a>'
    html = path.read_text(encoding="utf-8")
    path.write_text(re.sub(r'<span data-claim="(.*?)">(.*?)</span>', link, html), encoding="utf-8")


def build_slides(stage: Path, site: Path) -> None:
    (site / "slides").mkdir()
    for lecture in slides.lectures():
        path = site / "slides" / f"{lecture.stem}.html"
        path.write_text(slides.deck(lecture, stage / "book"), encoding="utf-8")
        load_live_models(path, site)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="laptop")
    parser.add_argument("--out", type=Path, default=ROOT / "_build")
    arguments = parser.parse_args()
    try:
        get_profile(arguments.profile)
        edition = find_edition(ROOT)
        build_live.install()  # now, so that a missing Node.js is not found after the long part
        executed = execute_all(arguments.profile, arguments.out / "executed")
        site = build_site(executed, arguments.out, edition)
        print(f"The book is built: open {site / 'index.html'}")
    except (BuildError, InputError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
