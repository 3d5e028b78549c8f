"""How xfkit scales: over two cores, beside a busy program, and with the size of the text.

    python scripts/benchmark_scaling.py [sweep] [neighbour] [text]

Run it on an idle machine with two cores (on a larger one: `taskset -c 0,1`). Linux only.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from xfkit.data import read_documents


def train(*options: str) -> float:
    """Training tokens a second, as a reader's own command would report them."""
    command = [sys.executable, "-m", "xfkit", "train", "pre-ln", "--json", *options]
    return json.loads(subprocess.check_output(command))["tokens_per_second"]


def sweep() -> None:
    seconds = {1: 0.0, 2: 0.0}
    for workers in (1, 2, 2, 1):  # in this order, a steady drift cancels
        started = time.perf_counter()
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda seed: train("--steps=200", f"--seed={seed}"), range(2)))
        seconds[workers] += time.perf_counter() - started
    print(f"sweep: two cores are {seconds[1] / seconds[2]:.2f}x as fast as one")


def neighbour() -> None:
    for options in (["--steps=100"], ["--steps=5", "--width=384", "--context=256"]):
        alone = train(*options)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = train(*options)
            finally:
                busy.kill()
        print(f"a busy neighbour slows `{' '.join(options)}` {alone / beside:.2f}x")


def text() -> None:
    prose = " ".join(document["text"] for document in read_documents("prose")).encode()
    code = (
        "import sys, time; from xfkit.data import load_corpus; start = time.perf_counter();"
        "load_corpus(sys.argv[1]); print(time.perf_counter() - start)"
    )
    for megabytes in (20, 200):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "one-line.txt"
            path.write_bytes((prose * 13)[: megabytes * 10**6].rpartition(b" ")[0])
            environment = os.environ | {"XFKIT_CACHE": folder}
            command = [sys.executable, "-c", code, str(path)]
            child, peak = psutil.Popen(command, env=environment, stdout=subprocess.PIPE), 0
            while child.poll() is None:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, child.memory_info().rss)
                time.sleep(0.01)
            seconds = float(child.communicate()[0])
        print(f"tokenising {megabytes} MB: {seconds:.0f} s, at most {peak / 2**20:.0f} MiB")


def main() -> None:
    benchmarks = {"sweep": sweep, "neighbour": neighbour, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=benchmarks)
    for name in parser.parse_args().names:
        benchmarks[name]()


if __name__ == "__main__":
    main()
