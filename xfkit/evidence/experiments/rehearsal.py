"""What a few steps tell about an arm before its runs start: soundness, FLOPs, pace, fingerprint."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from xfkit.data.corpus import Corpus
from xfkit.errors import InputError, warn
from xfkit.evidence.experiments.store import Signature
from xfkit.evidence.experiments.trials import SEARCH_SEED, Trial
from xfkit.evidence.measures.faults import Subject
from xfkit.evidence.measures.speed import interleaved, saved_bytes
from xfkit.models.behaviour import behaviour, scattered_ids
from xfkit.models.parts import count_parameters
from xfkit.training.device import using_threads
from xfkit.training.loop import schedule, step_flops
from xfkit.training.seeding import all_seeded
from xfkit.training.step import Stepper


def checked_model(trial: Trial) -> nn.Module:
    """A factory's model, if the factory makes a new language model on each call."""
    name, model, other = trial.architecture, trial.model(), trial.model()
    learning = {id(p) for p in model.parameters() if p.requires_grad}
    if not learning:
        raise InputError(f"{name} made a model with no parameters to train.")
    if learning & {id(p) for p in other.parameters()}:
        raise InputError(
            f"{name} gives the same weights on every call, so each run would continue the last. "
            "Create all the layers inside it."
        )
    try:
        with torch.device("cpu"), all_seeded(0), torch.no_grad():
            ids = torch.zeros(2, trial.settings["context"], dtype=torch.long)
            logits, wanted = model(*[ids] * trial.texts), (*ids.shape, trial.settings["vocab_size"])
    except TypeError as error:
        if trial.texts == 1:
            raise
        raise InputError(f"{name}'s model must take a source and a target ({error}).") from error
    except RuntimeError as error:
        if "device" not in str(error):
            raise
        raise InputError(
            f"{name}'s model is checked on the CPU first, and cannot run there ({error}). "
            "Make its tensors on the device of its input: `device=ids.device`."
        ) from error
    if not isinstance(logits, Tensor) or logits.shape != wanted:
        found = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(
            f"{name}'s model must turn {tuple(ids.shape)} token ids into {wanted} logits, "
            f"but it gave {found}."
        )
    return model


def warn_if_seed_is_ignored(trial: Trial) -> None:
    first, second = (replace(trial, seed=seed).model().parameters() for seed in (0, 1))
    if all(torch.equal(a, b) for a, b in zip(first, second, strict=False)):
        warn(
            f"{trial.architecture} makes the same weights for every seed, so its interval will "
            "leave out their luck. Unless they are pretrained, do not seed or copy inside it."
        )


def refuse_leaks(trial: Trial) -> None:
    """A model that is shown its answers would win any comparison. An encoder's are hidden."""
    if trial.settings.get("network") == "encoder":
        return
    with torch.device("cpu"), all_seeded(0):
        sizes = trial.settings["vocab_size"], trial.settings["context"]
        if fault := Subject(trial.model, *sizes, trial.texts).leak():
            raise InputError(f"{trial.architecture} sees the future, which is unfair. {fault}")


def signature(trial: Trial, corpus: Corpus | None) -> Signature:
    """A reader's code may have an edit that six steps do not reach, so it is probed too."""
    if trial.version is None:
        return Signature(fingerprint(trial, corpus))
    ids = scattered_ids(trial.settings["vocab_size"], trial.settings["context"])
    with all_seeded(SEARCH_SEED):
        probed = behaviour(replace(trial, seed=SEARCH_SEED).model(), *[ids] * trial.texts)
    return Signature(fingerprint(trial, corpus), probed)


def fingerprint(trial: Trial, corpus: Corpus | None) -> list[float]:
    """The float32 losses of six tiny steps, whatever the trial's rate, seed and length.

    A change to the model, its first weights, the data, the schedule or the optimiser moves them.
    A run that follows others has six of each of those too.
    """
    before = fingerprint(trial.earlier[-1], corpus) if trial.earlier else []
    trial = replace(trial, seed=SEARCH_SEED, batch_size=2)
    task = trial.task(corpus)
    rates = [0.003 * schedule(step, 200) for step in (2, 5, 10, 60, 150, 200)]  # up, then down
    with torch.device("cpu"), all_seeded(SEARCH_SEED):
        model = trial.model().train()
        stepper = Stepper(model, task, precision="float32")
        with using_threads(None, step_flops(model, task.batch(0, 1))):
            losses = [stepper.step(task.batch(0, n), rate) for n, rate in enumerate(rates, 1)]
    return before + losses


def step_costs(
    trials: Sequence[Trial], corpus: Corpus | None, device: torch.device, rounds: int
) -> tuple[list[float], list[int]]:
    """Each trial's seconds for a step, timed in turns, and about how many bytes it needs."""
    steppers = [
        Stepper(trial.model().to(device).train(), trial.task(corpus), precision=trial.precision)
        for trial in trials
    ]
    batch = steppers[0].task.batch(0, 1)
    with all_seeded(0), using_threads(None, step_flops(steppers[0].model, batch)):
        seconds = interleaved([partial(s.step, batch, 1e-4) for s in steppers], rounds, device)
        # Weights, gradients and two moments; activations, and as much again for their gradients.
        return seconds, [
            16 * count_parameters(s.model) + 2 * saved_bytes(s, batch) for s in steppers
        ]
