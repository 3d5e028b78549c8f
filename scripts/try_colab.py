"""Run each notebook as Colab would: on its versions, alone, and with no xfkit to begin with.

    python scripts/try_colab.py [NOTEBOOK...] [--python python3.13] [--profile smoke]

Each notebook's first cell installs xfkit from a git repository made of this working tree. It fails
if that takes over 30 s, or installs anything else, or if a later cell fails or warns.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import build_book
from build_book import ROOT, BuildError, code_cells
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from stamping import Edition, git

VERSIONS = Path(__file__).with_name("colab-requirements.txt")
CPU_TORCH = "https://download.pytorch.org/whl/cpu"
INSTALL_SECONDS = 30
ASK_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"


def interpreter(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def packages(python: Path | str) -> Path:
    return Path(subprocess.check_output([python, "-c", ASK_PACKAGES], encoding="utf-8").strip())


def colab_environment(python: str, folder: Path, cuda_build: bool) -> Path:
    """Its interpreter. It is kept, and made again only when the versions change."""
    wanted, made = VERSIONS.read_bytes(), folder / VERSIONS.name
    if not (made.exists() and made.read_bytes() == wanted):
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        pip: list[str | Path] = [interpreter(folder), "-m", "pip", "install", "-q"]
        if not cuda_build:
            torch = next(line for line in wanted.decode().split() if line.startswith("torch=="))
            subprocess.run([*pip, "--no-deps", "--index-url", CPU_TORCH, torch], check=True)
        subprocess.run([*pip, "-r", VERSIONS], check=True)
        made.write_bytes(wanted)
    return interpreter(folder)


def environment_over(python: Path | str, folder: Path) -> Path:
    """A new interpreter that sees another's packages, and installs into a folder of its own."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    own = packages(interpreter(folder))
    (own / "base.pth").write_text(str(packages(python)), encoding="utf-8")
    return interpreter(folder)


def local_edition(folder: Path) -> Edition:
    """Commits a copy of the working tree, so that what is tried is what you see."""
    for name in git(ROOT, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=xfkit", "-c", "user.email=", "commit", "-m", "The working tree")
    return Edition(folder.as_uri(), git(folder, "rev-parse", "HEAD"))


def run_alone(notebook: NotebookNode, python: Path, profile: str) -> NotebookNode:
    """Execute it in an empty folder, with that interpreter's kernel."""
    for cell in code_cells(notebook):
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = f"PROFILE = {profile!r}"
    with tempfile.TemporaryDirectory() as kernels, tempfile.TemporaryDirectory() as empty:
        launch = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": launch, "language": "python", "env": {"OMP_NUM_THREADS": "1"}}
        Path(kernels, "other").mkdir()
        Path(kernels, "other", "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
        specs = KernelSpecManager(kernel_dirs=[kernels])
        manager = AsyncKernelManager(kernel_name="other", kernel_spec_manager=specs)
        client = NotebookClient(notebook, manager, timeout=build_book.CELL_SECONDS)
        return client.execute(cwd=empty, cleanup_kc=True)


def install_seconds(notebook: NotebookNode) -> float:
    times = code_cells(notebook)[0].metadata.execution
    start, end = (datetime.fromisoformat(times[f"iopub.status.{at}"]) for at in ("busy", "idle"))
    return (end - start).total_seconds()


def attempt(source: Path, edition: Edition, colab: Path, profile: str) -> bool:
    name = source.relative_to(ROOT).as_posix()
    with tempfile.TemporaryDirectory() as folder:
        python = environment_over(colab, Path(folder))
        try:
            notebook = run_alone(edition.stamped(build_book.read(source)), python, profile)
            for cell in code_cells(notebook):
                build_book.shown_outputs(cell, name)
            added = [path.name.split("-")[0] for path in packages(python).glob("*.dist-info")]
            seconds = install_seconds(notebook)
            if added != ["xfkit"] or seconds > INSTALL_SECONDS:
                raise BuildError(f"Its first cell installed {added} in {seconds:.0f} s.")
        except (BuildError, CellExecutionError, DeadKernelError) as error:
            print(f"FAILED {name}\n{str(error)[-3000:]}", flush=True)
            return False
    print(f"ok {name}: the first cell took {seconds:.0f} s", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path)
    parser.add_argument("--python", default="python3.13")
    parser.add_argument("--profile", default="smoke")
    parser.add_argument("--cuda-build", action="store_true", help="PyPI's torch: several GB")
    arguments = parser.parse_args()
    if not shutil.which(arguments.python):
        parser.error(f"there is no {arguments.python}: name a Python 3.13 with --python")
    known = [*build_book.notebooks(), *build_book.solutions()]
    sources = [path.resolve() for path in arguments.notebooks] or known
    if unknown := set(sources) - set(known):
        parser.error(f"{min(unknown)} is not one of the book's notebooks")
    colab = colab_environment(arguments.python, ROOT / "_build" / "colab", arguments.cuda_build)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        edition = local_edition(Path(folder))
        passed = list(pool.map(lambda s: attempt(s, edition, colab, arguments.profile), sources))
    print(f"{sum(passed)} of {len(passed)} notebooks ran.")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
