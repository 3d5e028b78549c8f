"""How much longer a training step takes without each fast path, at the laptop sizes on one thread.

    python scripts/benchmark_fast_paths.py [--rounds N] [PATH...]

Steps with and without it take turns. Each figure is the median ratio of their CPU times.
"""

import argparse
import statistics
import time
from typing import Any
from unittest import mock

import torch

import xfkit
from xfkit.compute import fast
from xfkit.data import NextToken, load_corpus
from xfkit.training.device import choose_precision, hardware_name
from xfkit.training.profiles import PROFILES
from xfkit.training.step import Stepper

CPU, LAPTOP = torch.device("cpu"), PROFILES["laptop"]
# Where the standard model does not take a path, the arguments of one that does.
MODELS: dict[str, dict[str, Any]] = {
    "pattention": {"architecture": "tokenformer"},
    "experts": {"experts": 32},
}


def slowing(path: str, precision: str, rounds: int) -> float:
    task = NextToken(load_corpus(), LAPTOP.context, LAPTOP.batch_size)
    model = xfkit.build(seed=0, **LAPTOP.sizes | MODELS.get(path, {}))
    stepper = Stepper(model, task, precision=precision)

    def seconds(paths: set[str], step: int) -> float:
        batch = task.batch(0, step)  # a new one each time, since experts' shapes follow the text
        with mock.patch.object(fast, "PATHS", paths):
            started = time.process_time()
            stepper.step(batch, 1e-4)
            return time.process_time() - started

    steps = range(1, 2 * rounds + 5, 2)
    ratios = [seconds(fast.PATHS - {path}, n) / seconds(fast.PATHS, n + 1) for n in steps]
    return statistics.median(ratios[2:])  # the first two warm up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", default=sorted(fast.PATHS))
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    if not fast.PATHS.issuperset(arguments.paths):
        parser.error(f"choose from {', '.join(sorted(fast.PATHS))}")
    torch.set_num_threads(1)
    precisions = dict.fromkeys(["float32", choose_precision(CPU)])  # bfloat16 only where native
    print(hardware_name(CPU), torch.backends.cpu.get_cpu_capability(), torch.__version__)
    print(f"{'':12}", *(f"{precision:>9}" for precision in precisions))
    for path in arguments.paths:
        ratios = [slowing(path, precision, arguments.rounds) for precision in precisions]
        print(f"{path:12}", *(f"{ratio:9.3f}" for ratio in ratios), flush=True)


if __name__ == "__main__":
    main()
