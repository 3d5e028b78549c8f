"""Whether the code behind a run is still the same, judged by what it computes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from xfkit.evidence.experiments.trials import SEARCH_SEED, Trial
from xfkit.models.behaviour import alike, behaviour, scattered_ids
from xfkit.training.device import using_threads
from xfkit.training.loop import step_flops
from xfkit.training.seeding import all_seeded
from xfkit.training.step import Stepper

# Between fingerprints of the same code on different processors. Muon's step is found in bfloat16,
# where a change in a gradient's last digit can grow to 0.0001 in a loss.
TOLERANCES = {"adamw": 1e-4, "muon": 1e-3}
SAMPLED_STEPS = (2, 5, 10, 60, 150, 200)  # of a schedule of 200: up, and then down
Fingerprint = Sequence[float | None]  # None where a loss was not finite


@dataclass(frozen=True)
class Signature:
    fingerprint: Fingerprint
    behaviour: list[float] | None = None  # of a reader's code, where six steps may miss an edit

    def fits(self, stored: "Signature", trial: Trial) -> bool:
        probed = stored.behaviour is None or alike(stored.behaviour, self.behaviour)
        return probed and agree(stored.fingerprint, self.fingerprint, trial)


def signature(trial: Trial) -> Signature:
    if trial.version is None:
        return Signature(fingerprint(trial))
    ids = scattered_ids(trial.settings["vocab_size"], trial.settings["context"])
    with all_seeded(SEARCH_SEED):
        probed = behaviour(trial.with_recipe(seed=SEARCH_SEED).model(), *[ids] * trial.texts)
    return Signature(fingerprint(trial), probed)


def unsearched(trial: Trial) -> Trial:
    """The same for all the runs of an arm that have one start."""
    usual = {"seed": SEARCH_SEED, "steps": 200, "learning_rate": 3e-3, "embedding_factor": 1}
    return replace(trial, lengths=()).with_recipe(**usual)


def fingerprint(trial: Trial) -> list[float | None]:
    """The float32 losses of six tiny steps, whatever the trial's rates, seed and length.

    A change to the model, its first weights, the data, the schedule or the optimiser moves them.
    A run that follows others has six of each of those too.
    """
    before = fingerprint(trial.earlier[-1]) if trial.earlier else []
    tiny = replace(unsearched(trial), batch_size=2)
    task, rates = tiny.task(), map(tiny.recipe.rate, SAMPLED_STEPS)
    with torch.device("cpu"), all_seeded(SEARCH_SEED):
        model = tiny.model().train()
        stepper = Stepper(model, task, tiny.recipe, precision="float32")
        with using_threads(None, step_flops(model, task.batch(0, 1))):
            losses = [stepper.step(task.batch(0, n), rate) for n, rate in enumerate(rates, 1)]
    return before + [round(loss, 6) if math.isfinite(loss) else None for loss in losses]


def agree(stored: Fingerprint, fresh: Fingerprint, trial: Trial) -> bool:
    pairs, most = zip(stored, fresh, strict=True), TOLERANCES[trial.recipe.optimiser]
    return all(a == b if a is None or b is None else abs(a - b) <= most for a, b in pairs)
