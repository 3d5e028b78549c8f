"""Run every notebook, and every lab's solution, under papermill and then under nbval.

    python scripts/check_notebooks.py --profile smoke
    python scripts/check_notebooks.py --gpu [--minutes N]

--gpu uses the `gpu` sizes, and first runs the tests that need CUDA, and the benchmark. Without CUDA
it fails. Each piece's outcome goes into a report at once, and a piece that has passed is not run
again until the code, a package or the hardware changes.
"""

import argparse
import hashlib
import importlib.metadata
import json
import math
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import build_book
import torch
from build_book import ROOT, UTF8, BuildError

from xfkit.files import digest_of, save_file
from xfkit.training.device import choose_device, hardware_name
from xfkit.training.profiles import PROFILES

Pieces = dict[str, Callable[[], object]]  # each returns what to report, or raises BuildError
TAIL = 2000  # characters of a failure's output


def python(*arguments: str) -> str:
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", env=UTF8)
    if done.returncode:
        raise BuildError(done.stdout + done.stderr)
    return done.stdout


def gpu_pieces() -> Pieces:
    return {
        "tests": lambda: python("pytest", "-q", "-m", "gpu").splitlines()[-1],
        "benchmark": lambda: json.loads(python("xfkit", "bench", "--profile", "gpu", "--json")),
    }


def notebook_pieces(sources: list[Path], profile: str, cache: Path) -> Pieces:
    def execute(source: Path) -> None:
        build_book.execute(source, profile, cache)

    def repeat(source: Path) -> None:
        with tempfile.TemporaryDirectory() as alone:
            copy = shutil.copy(build_book.execute(source, profile, cache), Path(alone, source.name))
            if (done := build_book.nbval(Path(copy))).returncode:
                raise BuildError(done.stdout)

    return {
        f"{source.parent.name}/{source.stem} under {tool}": partial(job, source)
        for source in sources
        for tool, job in (("papermill", execute), ("nbval", repeat))
    }


def setting(profile: str) -> dict[str, str]:
    """All that a piece's outcome depends on."""
    packages = sorted(f"{d.name}=={d.version}" for d in importlib.metadata.distributions())
    notebooks = [build_book.digest(p) for p in (*build_book.notebooks(), *build_book.solutions())]
    code = repr([packages, notebooks, digest_of(ROOT / "tests", "**/*.py")])
    return {
        "hardware": hardware_name(choose_device(PROFILES[profile].device)),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "code": hashlib.sha256(code.encode()).hexdigest()[:12],
    }


def check(
    pieces: Pieces, where: dict[str, str], path: Path, minutes: float = math.inf
) -> list[str]:
    """The pieces that have yet to pass. It goes on after a failure: time on a GPU is scarce."""
    before = json.loads(path.read_bytes()) if path.exists() else {}
    outcomes: dict[str, Any] = {key: {"state": "waiting"} for key in pieces}
    outcomes |= before["pieces"] if before.get("setting") == where else {}
    began = time.monotonic()
    for name in [n for s in ("waiting", "failed") for n in pieces if outcomes[n]["state"] == s]:
        started = time.monotonic()
        try:
            state, output = "passed", pieces[name]()
        except BuildError as error:
            state, output = "failed", str(error)[-TAIL:]
            print(output, file=sys.stderr)
        seconds = round(time.monotonic() - started)
        outcomes[name] = {"state": state, "seconds": seconds, "output": output}
        print(f"{name}: {state} in {seconds} s", flush=True)
        save_file(path, json.dumps({"setting": where, "pieces": outcomes}, indent=1).encode())
        if time.monotonic() - began >= 60 * minutes:
            break
    return [f"{n}: {outcomes[n]['state']}" for n in pieces if outcomes[n]["state"] != "passed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--profile", choices=("smoke", "laptop"))
    choice.add_argument("--gpu", dest="profile", action="store_const", const="gpu")
    parser.add_argument(
        "--share", nargs=2, type=int, default=(1, 1), metavar=("I", "N"), help="the I-th of N parts"
    )
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no piece after this")
    arguments = parser.parse_args()
    profile, (share, shares) = arguments.profile, arguments.share
    if not 1 <= share <= shares:
        parser.error("--share needs 1 <= I <= N")
    if profile == "gpu" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA device, so nothing was checked.")
    where, report = setting(profile), ROOT / "_build" / f"{profile}-report.json"
    cache = report.with_name("checked") / hashlib.sha256(repr(where).encode()).hexdigest()[:12]
    sources = [*build_book.notebooks(), *build_book.solutions()][share - 1 :: shares]
    pieces = gpu_pieces() if (profile, share) == ("gpu", 1) else {}
    left = check(
        pieces | notebook_pieces(sources, profile, cache), where, report, arguments.minutes
    )
    print(f"The report is {report}")
    sys.exit("\n".join([*left, "The same command goes on with these."]) if left else 0)


if __name__ == "__main__":
    main()
