"""An arm of a claim, with the search that it gets: the baseline's, and more for what is its own.

A scale is a size of the ladder, or a synthetic task. The batch, the heads and the cooldown stay the
baseline's, so that every arm sees the same batches and cools at the same steps.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from xfkit.evidence.catalogue.enquiry import Enquiry
from xfkit.evidence.catalogue.invented import TASKS, task_setup
from xfkit.evidence.catalogue.setups import OWN, Setup, baseline_setup, plan_of
from xfkit.evidence.catalogue.tuning import CHOICES, Choice
from xfkit.evidence.experiments.lengths import LENGTHS
from xfkit.evidence.experiments.search import ArmRuns, Plan, score
from xfkit.training.tuned import rounded

RUNGS = ("48x4", "64x4", "80x4")
HELD_OUT, HELD_OUT_SEEDS = "112x4", 3  # to test what the others predict
RATE: Choice = ("learning_rate", 2)
FINE_RATE: Choice = ("learning_rate", 2**0.5)
EMBEDDING: Choice = ("embedding_factor", 4)
OWN_FACTORS = (0.01, 0.1, 0.3, 1, 3, 10, 30)
_LATER = ("head_factor", "weight_decay", "betas", "gain_factor", "warm_up")
THE_REST = tuple(choice for choice in CHOICES if choice[0] in _LATER)
GPT2_START: Setup = {"init": "gpt2", "embedding_factor": 1}


def own_rate(tensors: str) -> Choice:
    return OWN + tensors, OWN_FACTORS


def plan_at(scale: str, name: str, setup: Setup, **fields: Any) -> Plan:
    if scale in TASKS:
        fields |= {"data": scale, "own_task": TASKS[scale]}
        fields.setdefault("keeps_weights", scale == "facts")  # whichever wins its search is grown
    return plan_of(name, setup, **fields)


@dataclass(frozen=True)
class Entrant:
    """It begins at the baseline's setup, or at the winners of one that it is `like`."""

    name: str
    changes: Setup = field(default_factory=dict)
    choices: tuple[Choice, ...] = ()
    starts: tuple[Setup, ...] = ()  # other ways to draw its weights, each tried at its best rate
    like: "Entrant | None" = None

    def setup(self, enquiry: Enquiry, scale: str) -> Setup:
        if scale in (*RUNGS[1:], HELD_OUT):
            return self._carried_up(enquiry, scale)
        if self.like:
            setup = self.like.setup(enquiry, scale)
        else:
            setup = task_setup(scale) if scale in TASKS else baseline_setup(scale)
        unset = {key: 1 if key.startswith(OWN) else None for key, _ in self.choices}
        setup, planned = unset | setup | self.changes, partial(plan_at, scale)
        if self.starts:
            found = [enquiry.tune(setup | start, [RATE], planned) for start in ({}, *self.starts)]
            arms = enquiry.runs(*(planned(self.name, each) for each in found))
            scores = [score(arm.runs[0]) for arm in arms]
            setup = found[scores.index(min(scores))]
        return enquiry.tune(setup, self.choices, planned)

    def _carried_up(self, enquiry: Enquiry, scale: str) -> Setup:
        """The rate falls as 1 / width, like the baseline's. The middle size searches it again."""
        if not self.choices:
            return baseline_setup(scale) | self.changes
        middle = scale == RUNGS[1]
        below, usual = self.setup(enquiry, RUNGS[0 if middle else 1]), baseline_setup(scale)
        setup = below | {size: usual[size] for size in ("width", "heads", "steps")}
        setup["learning_rate"] = rounded(below["learning_rate"] * below["width"] / usual["width"])
        return enquiry.tune(setup, [FINE_RATE] * middle, partial(plan_at, scale))

    def plan(self, enquiry: Enquiry, scale: str) -> Plan:
        lengths = LENGTHS if scale in RUNGS else ()
        return plan_at(scale, self.name, self.setup(enquiry, scale), lengths=lengths)

    def second_guessed(self, changes: dict[str, Setup], enquiry: Enquiry) -> list[ArmRuns]:
        """One run of each change to its winners, at the smallest size, on the search's seed."""
        setup = self.setup(enquiry, RUNGS[0])
        return enquiry.runs(*(plan_of(name, setup | each) for name, each in changes.items()))

    def variant(self, name: str, *choices: Choice, **changes: Any) -> "Entrant":
        """One thing changed. From this one's winners, it searches its rate, and any `choices`."""
        return Entrant(name, changes, (RATE, *choices, FINE_RATE), like=self)

    def on_a_task(self, **changes: Any) -> "Entrant":
        """With a shorter search: the matrices' rate, the embedding's, and what is its own."""
        own = (c for c in self.choices if c not in (RATE, EMBEDDING, *THE_REST, FINE_RATE))
        choices = (RATE, EMBEDDING, *own, FINE_RATE)
        return replace(self, changes=self.changes | changes, choices=choices)


def entrant(architecture: str, *own: Choice, starts: tuple[Setup, ...] = ()) -> Entrant:
    choices = (RATE, EMBEDDING, *own, *THE_REST, FINE_RATE)
    return Entrant(architecture, {"architecture": architecture}, choices, starts)


MLP_GAIN: Choice = ("mlp_gain", (0.1, None, 0.5, 1, 2))
_SHAPED = (own_rate("alpha beta gamma"), MLP_GAIN)
_TOKENS = (own_rate("keys"), own_rate("values"))
_SLICES = (own_rate("predict"), own_rate("correct"))

PRE_LN = Entrant("pre-ln")  # tuned already
SAS = entrant("sas", *_SHAPED, starts=(GPT2_START,))
SAS_P = entrant("sas-p", *_SHAPED, starts=(GPT2_START,))
TOKENFORMER = entrant("tokenformer", *_TOKENS, starts=(GPT2_START, {"fan_in": True}))
ALTUP = entrant("altup", *_SLICES)  # its paper's start is not known
RECYCLED = entrant("recycled-altup", *_SLICES)
SUMMED = PRE_LN.variant("summed", EMBEDDING, architecture="summed")
SAMEUP = ALTUP.variant("sameup", EMBEDDING, architecture="sameup")
ALL_THREE = entrant(
    "sas-p+tokenformer+altup", *_SHAPED, *_TOKENS, *_SLICES, starts=TOKENFORMER.starts
)
NO_SKIP = PRE_LN.variant("no-skip", EMBEDDING, architecture="no-skip")
SKIPINIT = SAS.variant("skipinit", MLP_GAIN, architecture="skipinit")
NO_NORM = SAS_P.variant("sas-p-nonorm", MLP_GAIN, architecture="sas-p-nonorm")
_PAPERS = (PRE_LN, SAS, SAS_P, TOKENFORMER, ALTUP, RECYCLED, ALL_THREE)
ENTRANTS = {each.name: each for each in (*_PAPERS, NO_SKIP, SKIPINIT, NO_NORM, SUMMED, SAMEUP)}
