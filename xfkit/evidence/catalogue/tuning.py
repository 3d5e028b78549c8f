"""How a recipe is found, the baseline's first: one choice at a time, on the search's seed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfkit.evidence.catalogue.setups import Setup, flops_of, plan_of
from xfkit.evidence.experiments.search import Find, Plan, score
from xfkit.evidence.experiments.trials import Record
from xfkit.training.tuned import rounded

# A setting, and the values that it may take, or else the ratio between one value and the next.
Choice = tuple[str, tuple[object, ...] | float]
MOST_RATIOS = 4  # from the value that it had
WORTH_A_MOVE = 0.004  # nats: any less is the luck of one seed
FIRST_GUESS: Setup = {
    "vocab_size": 512,
    "context": 64,
    "width": 48,
    "depth": 4,
    "heads": 3,
    "batch_size": 16,
    "steps": 3120,
    "learning_rate": 0.008,
    "embedding_factor": 16,
    "head_factor": 1,
    "gain_factor": 1,
    "betas": (0.9, 0.99),
    "weight_decay": 0.1,
    "warm_up": 0.04,
    "cooldown": 0.4,
}
LOOKED_AT = ("pre-ln", "sas-p", "tokenformer", "altup")
RATES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)
DECAY: Choice = ("weight_decay", (0, 0.03, 0.1, 0.3, 1))
# In the order in which they are settled, each with the values that it may take.
CHOICES: tuple[Choice, ...] = (
    ("learning_rate", RATES),
    ("embedding_factor", (1, 4, 16, 64, 256)),
    ("cooldown", (0.2, 0.4, 0.6)),
    ("batch_size", (4, 8, 16, 32, 64)),
    ("head_factor", (0.1, 0.3, 1, 3, 10)),
    DECAY,
    ("betas", ((0.6, 0.99), (0.8, 0.99), (0.9, 0.99), (0.95, 0.99), (0.98, 0.99))),
    ("gain_factor", (0.1, 0.3, 1, 3, 10)),
    ("heads", (1, 2, 3, 4, 6)),
    ("warm_up", (0.01, 0.04, 0.08)),
    ("learning_rate", (0.004, 0.006, 0.008, 0.011, 0.016)),  # again, now that the rest has moved
)


@dataclass(frozen=True)
class Step:
    """One choice, with a plan and its run, if recorded, for each value that was tried."""

    choice: str
    tried: dict[Any, tuple[Plan, Record | None]]
    setup: Setup  # once it is settled


def baseline_walk(find: Find) -> Iterator[Step]:
    flops = flops_of(FIRST_GUESS)
    return walk(find, FIRST_GUESS, CHOICES, lambda name, setup: plan_of(name, setup, flops))


def walk(
    find: Find, setup: Setup, choices: Sequence[Choice], planned: Callable[[str, Setup], Plan]
) -> Iterator[Step]:
    """Try a value's neighbours, and move while one gains. It ends where a run is missing."""
    for choice, values in choices:
        if not isinstance(values, tuple):
            powers = range(-MOST_RATIOS, MOST_RATIOS + 1)
            values = tuple(rounded(setup[choice] * values**n) for n in powers)
        tried: dict[object, tuple[Plan, Record | None]] = {}
        while True:
            at, losses = values.index(setup[choice]), {}
            for value in values[max(0, at - 1) : at + 2]:
                plan = planned(f"{choice} {value}", setup | {choice: value})
                tried[value] = plan, (run := find(plan.trial))
                if run is not None:
                    losses[value] = score(run)
            if any(run is None for _, run in tried.values()):
                yield Step(choice, tried, setup)
                return
            best = min(losses, key=losses.__getitem__)
            if losses[best] >= losses[setup[choice]] - WORTH_A_MOVE:
                break
            setup = setup | {choice: best}
        yield Step(choice, {value: tried[value] for value in values if value in tried}, setup)


def looks(smallest: Setup, largest: Setup) -> list[Plan]:
    """Short runs of each paper, to see whether the ladder's shapes suit it.

    With no value matrix, a head of SAS-P sees only its own channels, so it gets the closest look.
    """

    def look(name: str, setup: Setup = smallest, **changes: Any) -> Plan:
        brief = {"architecture": name, "steps": smallest["steps"] // 4}
        return plan_of(name, setup | brief | changes)

    def faster(setup: Setup) -> Setup:
        """The matrices' rate alone, two and a half times as high."""
        factors = {name: setup[name] / 2.5 for name in ("embedding_factor", "head_factor")}
        return setup | factors | {"learning_rate": round(2.5 * setup["learning_rate"], 4)}

    heads = smallest["heads"], 2 * smallest["heads"]
    return [
        *(look(name, heads=count) for name in LOOKED_AT for count in heads),
        *(look("sas-p", heads=count, init="gpt2", embedding_factor=1) for count in heads),
        *(look("sas-p", faster(setup)) for setup in (smallest, largest)),
        look("pre-ln", largest),
    ]
