"""What some claims measure without training: collapse, size, speed, and what growth keeps."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from xfkit.data.corpus import VOCAB_SIZE, load_corpus
from xfkit.data.tasks import TextTask, text_task
from xfkit.evidence.experiments.trials import Trial
from xfkit.evidence.measures.costs import cost
from xfkit.evidence.measures.signals import probe
from xfkit.evidence.measures.speed import timed_turns
from xfkit.models.generation import evaluating
from xfkit.models.growth import grow
from xfkit.models.networks import texts_read
from xfkit.models.parts import build, resolve
from xfkit.models.seeds import seeded
from xfkit.training.device import hardware_name, mixed_precision, precision_for, using_threads
from xfkit.training.language import check_training_fits
from xfkit.training.loop import step_flops
from xfkit.training.profiles import PROFILES
from xfkit.training.step import Stepper

PAPER = "paper"  # the scale of a paper's own model
SCALES = {  # at which a measurement can be made, beside the paper's own
    "small": PROFILES["laptop"],
    "medium": replace(PROFILES["laptop"], width=128, depth=8, heads=4),
    "large": PROFILES["gpu"],
}
REPEATS = 5
ROUNDS = 30  # of timing, in each repeat
GROWTH = 4  # about the paper's first step


@dataclass(frozen=True, kw_only=True)
class Measurement:
    values: list[float]  # one for each seed, repeat or model; a count has one
    hardware: str = ""  # named where it matters
    flop_ratio: float | None = None  # the speed-up that the arithmetic alone would give


@dataclass(frozen=True)
class Workload:
    """A model's sizes at one scale, and the batch that it is given."""

    settings: dict[str, Any]
    rows: int
    rounds: int

    @classmethod
    def at(cls, scale: str, preset: str) -> "Workload":
        if scale == PAPER:  # a batch that a CPU gets through in seconds
            return cls({"preset": preset, "context": 128}, rows=4, rounds=3)
        sizes = SCALES[scale]
        return cls(sizes.sizes | {"vocab_size": VOCAB_SIZE}, sizes.batch_size, ROUNDS)

    def task(self) -> TextTask:
        config, recipe = resolve("pre-ln", self.settings)
        return text_task(recipe.network, load_corpus("bundled:code"), config.context, self.rows)

    def step_flops(self, name: str) -> int:
        tokens = self.rows * self.settings["context"]
        return cost(name, **self.settings).training_flops * tokens


def last_cosine(name: str, workload: Workload, device: torch.device) -> Measurement:
    """The mean cosine between tokens of code after the last block of a new model, by seed."""
    check_training_fits(name, workload.settings, workload.rows, device)
    task, values = workload.task(), []
    for seed in range(1, REPEATS + 1):
        with seeded(seed):
            model = build(name, **workload.settings).to(device)
        values.append(round(probe(model, task.batch(seed, 1)[0]).cosine[-1].item(), 5))
    return Measurement(values=values)


def saving(name: str, workload: Workload, _: torch.device) -> Measurement:
    """The share of Pre-LN's parameters that an architecture does without."""
    ours, theirs = (cost(each, **workload.settings).parameters for each in (name, "pre-ln"))
    return Measurement(values=[1 - ours / theirs])


def surplus(name: str, workload: Workload, device: torch.device) -> Measurement:
    """The share by which it has more parameters than Pre-LN."""
    return Measurement(values=[-value for value in saving(name, workload, device).values])


def speed_up(name: str, workload: Workload, device: torch.device, *, training: bool) -> Measurement:
    """Tokens a second over Pre-LN's, less 1: in whole training steps, or in forward passes.

    The two take turns. A repeat is the median of some rounds' ratios.
    """
    names, task = ("pre-ln", name), workload.task()
    check_training_fits("pre-ln", workload.settings, workload.rows, device)
    models = [build(each, seed=0, **workload.settings).to(device) for each in names]
    batch = task.batch(0, 1)
    ids = [part.to(device) for part in batch[: texts_read(models[0].settings)]]
    jobs = [
        partial(Stepper(model, task).step, batch, 1e-4)
        if training
        else partial(_forward, model, *ids)
        for model in models
    ]
    (theirs, ours), machine = _timed(jobs, workload.rounds, models[0], ids[0])
    gains = [a / b - 1 for a, b in zip(theirs, ours, strict=True)]
    flop_ratio = workload.step_flops("pre-ln") / workload.step_flops(name)
    return Measurement(values=_medians(gains), hardware=machine, flop_ratio=round(flop_ratio, 4))


def latencies(trials: Sequence[Trial], device: torch.device) -> Measurement:
    """The median seconds of each decoder's forward pass over a batch, as they take turns."""
    first, models = trials[0], [trial.model().to(device) for trial in trials]
    ids = first.task().batch(0, 1)[0].to(device)
    times, machine = _timed([partial(_forward, m, ids) for m in models], ROUNDS, models[0], ids)
    return Measurement(values=[round(statistics.median(t), 6) for t in times], hardware=machine)


def latency_flops(trial: Trial) -> int:
    forward = cost(trial.architecture, **trial.settings).flops
    return REPEATS * ROUNDS * forward * trial.tokens // trial.recipe.steps


def logit_change(name: str, workload: Workload, device: torch.device) -> Measurement:
    """The most that growth moves any logit of a new model, in float32, by seed."""
    check_training_fits(name, workload.settings, workload.rows, device)
    task, values = workload.task(), []
    for seed in range(1, REPEATS + 1):
        with seeded(seed):
            model = build(name, **workload.settings).to(device)
        ids = task.batch(seed, 1)[0].to(device)
        with torch.no_grad():
            values.append((grow(model, GROWTH, seed=seed)(ids) - model(ids)).abs().max().item())
    return Measurement(values=values)


def context_flops_rise(name: str, workload: Workload, _: torch.device) -> Measurement:
    """How much growth adds to the FLOPs that tokens spend on one another, as a share."""
    with torch.device("meta"):
        options = grow(build(name, **workload.settings), GROWTH).recipe.options
    before, after = (cost(name, **workload.settings | o).token_token_flops for o in ({}, options))
    return Measurement(values=[after / before - 1])


def context_time_rise(name: str, workload: Workload, device: torch.device) -> Measurement:
    """How much growth adds to the time that a long context costs, as a share.

    That time is a forward pass over one long row, less one over the same tokens in short rows.
    """
    check_training_fits(name, workload.settings, 4 * workload.rows, device)
    short = replace(workload, rows=4 * workload.rows).task().batch(0, 1)[0].to(device)
    model = build(name, seed=0, **workload.settings | {"context": short.numel()}).to(device)
    jobs = [
        partial(_forward, each, ids)
        for each in (model, grow(model, GROWTH, seed=0))
        for ids in (short.reshape(1, -1), short)
    ]
    times, machine = _timed(jobs, max(1, workload.rounds // 10), model, short)
    rises = [(c - d) / (a - b) - 1 for a, b, c, d in zip(*times, strict=True)]
    return Measurement(values=_medians(rises), hardware=machine)


def _forward(model: nn.Module, ids: torch.Tensor, *more: torch.Tensor) -> None:
    with evaluating(model), mixed_precision(ids.device, precision_for(model)):
        model(ids, *more)


def _timed(
    jobs: Sequence[Callable[[], object]], rounds: int, model: nn.Module, ids: torch.Tensor
) -> tuple[list[list[float]], str]:
    """Each job's seconds in every round of every repeat, and the machine in words."""
    with using_threads(None, step_flops(model, (ids,))):
        times, threads = timed_turns(jobs, REPEATS * rounds, ids.device), torch.get_num_threads()
    return times, f"{hardware_name(ids.device)}, {precision_for(model)}, {threads} thread(s)"


def _medians(values: list[float]) -> list[float]:
    """One for each repeat."""
    size = len(values) // REPEATS
    return [round(statistics.median(values[i : i + size]), 4) for i in range(0, len(values), size)]
