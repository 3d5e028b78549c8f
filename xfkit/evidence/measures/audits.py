"""`xfkit.audit`: look for the usual mistakes in a new model, before any time is spent on it."""

import inspect
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from xfkit.errors import InputError, check_count
from xfkit.evidence.measures.faults import ModelCrash, ModelUnderTest
from xfkit.evidence.measures.signals import probe
from xfkit.models.copying import duplicate
from xfkit.models.networks import Network
from xfkit.models.parts import build
from xfkit.training.seeding import all_seeded

COLLAPSED = 0.9  # the mean cosine between tokens, as in the claim that `no-skip` collapses
MOST_GROWTH = 1000  # from one end of the blocks to the other, either way
MOST_EXCESS = 3  # nats above the loss of an even guess


@dataclass(frozen=True, repr=False)
class Audit:
    checks: tuple[str, ...]
    faults: dict[str, str]  # what is wrong, by check
    skipped: dict[str, str]  # why not, by check

    @property
    def passed(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = []
        for check in self.checks[: 1 if "shapes" in self.faults else None]:
            state = "FAILED" if check in self.faults else "skipped" * (check in self.skipped)
            lines.append(f"{check:17}{state or 'ok'}")
            words = (self.faults | self.skipped).get(check, "")
            lines += [f"    {line}" for line in textwrap.wrap(words, 72, break_on_hyphens=False)]
        return "\n".join(lines)


def audit(model: str | nn.Module, **settings: Any) -> Audit:
    """Check shapes, causality, rows, padding, the cache, dead parameters and the starting signal.

    `model` is a name, which is built with the `settings`, or any module from token ids to logits,
    with its `vocab_size` and `context`. The checks run on copies, on the CPU, in float32.
    """
    with torch.device("cpu"), torch.inference_mode(False):
        tested = _under_test(model, settings)
        checks: dict[str, Callable[[], str | None]] = {
            "shapes": tested.wrong_shape,
            "causality": tested.leak,
            "separate rows": tested.mixed_rows,
            "padding": tested.heeded_padding,
            "cache": tested.wrong_cache,
            "dead parameters": tested.dead_parameters,
            "signal": lambda: _poor_signal(tested),
        }
        faults, skipped = dict[str, str](), _not_applicable(tested.model)
        for name, check in checks.items():
            if "shapes" in faults:
                skipped[name] = "Mend the shapes first."
            elif name not in skipped and (fault := _outcome(check)):
                faults[name] = fault
    return Audit(tuple(checks), faults, skipped)


def _under_test(model: str | nn.Module, settings: dict[str, Any]) -> ModelUnderTest:
    make: Callable[[], nn.Module]
    if isinstance(model, str):
        make = partial(build, model, **{"seed": 0} | settings)
        model, settings = make(), {}
    else:
        make = partial(_copy, model)
    if not isinstance(model, nn.Module):
        raise InputError(f"Audit an architecture's name or a model, not a {type(model).__name__}.")
    if isinstance(model, Network):
        if model.recipe.network not in ("decoder", "encoder") or "classes" in model.settings:
            raise InputError("An audit takes a decoder or an encoder of text, with no classes.")
        if settings:
            raise InputError(f"A built model has its settings. Leave out {', '.join(settings)}.")
        settings = {"vocab_size": model.config.vocab_size, "context": model.config.context}
    if set(settings) != {"vocab_size", "context"}:
        raise InputError("With a module of your own, give its vocab_size and context, and no more.")
    for name, value in settings.items():
        check_count(name, value, least=2)
    return ModelUnderTest(make, **settings)


def _copy(model: nn.Module) -> nn.Module:
    return duplicate(model).to("cpu", torch.float32)


def _not_applicable(model: nn.Module) -> dict[str, str]:
    taken = inspect.signature(model.forward).parameters
    needs = {"padding": "keep", "cache": "cache"}
    skipped = {
        check: f"It takes no `{name}`." for check, name in needs.items() if name not in taken
    }
    if isinstance(model, Network) and not model.causal:
        skipped["causality"] = "An encoder may look ahead."
    return skipped


def _outcome(check: Callable[[], str | None]) -> str | None:
    try:
        return check()
    except ModelCrash as error:
        return str(error)
    except RuntimeError as error:  # from a backward pass, where no module is running
        return f"{type(error).__name__}: {error}"


def _poor_signal(tested: ModelUnderTest) -> str | None:
    model = tested.make().eval()
    with all_seeded(0), torch.no_grad():
        ids, targets = torch.randint(tested.vocab_size, (2, 4, min(tested.context, 128)))
        loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten()).item()
    if not math.isfinite(loss):
        return "A new model's loss is not finite."
    try:
        signals = probe(
            model, ids, blocks=model.stream.blocks if isinstance(model, Network) else None
        )
    except InputError:  # its blocks cannot be followed, so only the loss is judged
        signals = None
    if signals:
        if (cosine := signals.cosine[-1].item()) > COLLAPSED:
            return f"The tokens collapse: after the last block, their mean cosine is {cosine:.2f}."
        forward, back = signals.activation_rms, signals.gradient_rms.flip(0)
        for what, sizes in (("activations", forward), ("gradients", back)):
            if not 1 / MOST_GROWTH < (growth := (sizes[-1] / sizes[0]).item()) < MOST_GROWTH:
                return f"On their way through the blocks, the {what} grow {growth:.1e} times."
    if loss > (even := math.log(tested.vocab_size)) + MOST_EXCESS:
        return (
            f"On random tokens its loss is {loss:.1f}, and an even guess has {even:.1f}. "
            "Unless it is trained, its logits start too large."
        )
    return None
