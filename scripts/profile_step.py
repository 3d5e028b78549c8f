"""Where a training step's time goes, in milliseconds, at the laptop sizes on one thread.

    python scripts/profile_step.py [ARCHITECTURE...]

Run it on an idle machine. The architectures take turns, and each figure is a median over steps.
"""

import argparse
import re
import statistics
from collections import defaultdict

import torch

import xfkit
from xfkit.data import NextToken, load_corpus
from xfkit.data.tasks import Batch
from xfkit.evidence.measures.speed import USUAL
from xfkit.training.profiles import PROFILES
from xfkit.training.step import Stepper

ROUNDS = 15
KINDS = {  # an operator is of the first kind that its name matches
    "products with weights": r"::mm|addmm|_linear_pointwise",
    "attention's products": r"bmm",
    "GeLU": r"gelu",
    "softmax": r"softmax",
    "norms": r"layer_norm|weight_norm",
    "the rest": r"",
}


def milliseconds(stepper: Stepper, batch: Batch) -> dict[str, float]:
    with torch.profiler.profile() as profile:
        stepper.step(batch, 1e-4)
    spent: dict[str, float] = defaultdict(float)
    for event in profile.key_averages():
        kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, event.key))
        spent[kind] += event.self_cpu_time_total / 1000
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=USUAL)
    names, laptop = parser.parse_args().architectures, PROFILES["laptop"]
    torch.set_num_threads(1)
    task = NextToken(load_corpus(), laptop.context, laptop.batch_size)
    steppers = [Stepper(xfkit.build(name, seed=0, **laptop.sizes), task) for name in names]
    rounds = [[milliseconds(s, task.batch(0, 1)) for s in steppers] for _ in range(ROUNDS)]
    print(f"{'':22}", *(f"{name:>12}" for name in names))
    for kind in KINDS:
        medians = (statistics.median(s[kind] for s in steps) for steps in zip(*rounds, strict=True))
        print(f"{kind:22}", *(f"{median:12.1f}" for median in medians))


if __name__ == "__main__":
    main()
