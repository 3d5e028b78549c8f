"""The questions to be put on the ladder, with their seeds and margins, fixed before their runs.

None has a verdict until its record is complete. It then replaces the claim with the same id.
"""

from dataclasses import dataclass, replace
from functools import partial

from xfkit.defaults import LOSS_MARGIN
from xfkit.evidence.catalogue.chains import AsCostly, Chain
from xfkit.evidence.catalogue.differences import Contrast, Versus, change_with_size, worst_upset
from xfkit.evidence.catalogue.enquiry import Enquiry, plans_for
from xfkit.evidence.catalogue.entrants import (
    ALL_THREE,
    ALTUP,
    EMBEDDING,
    HELD_OUT,
    PRE_LN,
    RECYCLED,
    RUNGS,
    SAS,
    SAS_P,
    TOKENFORMER,
    Entrant,
)
from xfkit.evidence.catalogue.special_runs import NOISE, UNCHANGED
from xfkit.evidence.catalogue.tuning import DECAY
from xfkit.evidence.experiments.search import Find, Plan
from xfkit.evidence.experiments.verdicts import ERROR_MARGIN


@dataclass(frozen=True)
class Question:
    id: str
    contrast: Contrast
    relation: str
    scales: tuple[str, ...] = RUNGS[:1]
    seeds: int = 3
    margin: float = LOSS_MARGIN
    control: str = "width-helps"
    source: str = "paper"
    headline: bool = False

    def plans(self, find: Find) -> list[Plan]:
        def at(scale: str, enquiry: Enquiry) -> object:
            return self.contrast(enquiry, scale)

        return [p for s in self.scales for p in plans_for(partial(at, s), self.seeds, find)]


_headline = partial(Question, seeds=5, headline=True)
_on_ladder = partial(_headline, scales=RUNGS, control="size-helps")
_encoder = partial(
    _headline, scales=("maze-end",), margin=ERROR_MARGIN, control="encoder-beats-bag-of-words"
)
_encoder_decoder = partial(
    Question, scales=("maze-route",), margin=ERROR_MARGIN, control="encoder-decoder-answers"
)
_facts = partial(Question, scales=("facts",), control="base-lacks-capacity")
_growth_headline = partial(_facts, seeds=5, headline=True)

# These take no training, and stand as they are, with the counts and identities.
MEASURED = {
    "headline": ("sas-p-trains-faster",),
    "other": (
        "sas-p-infers-faster",
        "no-skip-collapses",
        "shaping-prevents-collapse",
        "recycled-altup-no-slower",
    ),
}

_MLP_GAIN = next(choice for choice in SAS_P.choices if choice[0] == "mlp_gain")
_DEEP = SAS_P.variant("twice as deep", _MLP_GAIN, depth=8)
_NO_SKIP = PRE_LN.variant("no-skip", EMBEDDING, architecture="no-skip")
_SKIPINIT = SAS.variant("skipinit", _MLP_GAIN, architecture="skipinit")
_NO_NORM = SAS_P.variant("sas-p-nonorm", _MLP_GAIN, architecture="sas-p-nonorm")
_ENCODER = replace(PRE_LN.on_a_task(), starts=SAS_P.starts)
SIMPLIFIED = (
    _on_ladder("sas-p-matches", Versus(SAS_P), "matches"),
    _on_ladder("sas-matches", Versus(SAS), "matches"),
    _headline("sas-p-gains-from-depth", Versus(_DEEP, SAS_P), "beats", control="depth-helps"),
    _encoder("sas-p-matches-encoder", Versus(SAS_P.on_a_task(), _ENCODER), "matches"),
    Question("no-skip-trails", Versus(_NO_SKIP), "trails"),
    Question("skipinit-trails", Versus(_SKIPINIT), "trails"),
    Question("no-norm-trails", Versus(_NO_NORM, SAS_P), "trails"),
)

FULL_STEPS, STAGE_STEPS, TOKENS = 6000, 600, (18, 32, 52, 80)  # on the table of facts
_FIRST = {"width": 24, "steps": FULL_STEPS, "weight_decay": 0.03}
_BASE, _NARROW = (
    replace(arm, choices=(*arm.choices, DECAY), starts=arm.starts[-1:])  # the TPU code's
    for arm in (TOKENFORMER.on_a_task(tokens=TOKENS[0], **_FIRST), PRE_LN.on_a_task(**_FIRST))
)
_WIDE = {"width": 48, "heads": 4}
_FULL = _NARROW.variant("pre-ln from scratch", **_WIDE)
_FULL_TOKENS = _BASE.variant("tokenformer from scratch", tokens=TOKENS[-1])
_ONE_STAGE = _FULL.variant("pre-ln for one stage", EMBEDDING, steps=STAGE_STEPS)
_STAGES = tuple({"tokens": tokens, "steps": STAGE_STEPS} for tokens in TOKENS[1:])
_GROWN = Chain("random keys", _BASE, _STAGES, {"init": "random keys"})
_FROZEN = replace(_GROWN, name="zero keys", how={"init": "zero keys"})
_RAISED = replace(_GROWN, name="tau raised", how={"init": "zero keys", "raise_tau": True})
_TRAINED_ON = replace(_GROWN, name="trained on", how={"init": UNCHANGED})
_AT_ONCE = {"steps": len(_STAGES) * STAGE_STEPS}  # a width can only be cloned whole
_MORE_TOKENS = replace(_GROWN, name="more tokens", stages=(_STAGES[-1] | _AT_ONCE,))
_MORE_WIDTH = Chain(
    "more width", _NARROW, (_WIDE | _AT_ONCE,), {"init": "faint noise"}, (("init", tuple(NOISE)),)
)
_TEXT_BASE = Entrant("tokenformer", {"tokens": 36}, like=TOKENFORMER)
_ON_TEXT = replace(_GROWN, base=_TEXT_BASE, stages=({"tokens": 72, "steps": 1560},))
_TEXT_FULL = Entrant("pre-ln from scratch", {"width": 64, "heads": 4, "learning_rate": 0.006})
TOKENS_AND_GROWTH = (
    _on_ladder("tokenformer-matches", Versus(TOKENFORMER), "matches"),
    _growth_headline("grown-beats-stage-4", Versus(_GROWN, _ONE_STAGE), "beats"),
    _growth_headline("grown-matches-full", Versus(_GROWN, _FULL), "matches"),
    _growth_headline(
        "growth-costs-less",
        Versus(_GROWN, AsCostly(_FULL, _GROWN), beside=(AsCostly(_FULL_TOKENS, _GROWN),)),
        "beats",
    ),
    _facts("tokens-beat-width", Versus(_MORE_TOKENS, _MORE_WIDTH), "beats"),
    _facts("growth-beats-training-on", Versus(_GROWN, _TRAINED_ON), "beats", source="ours"),
    _facts("raising-tau-beats-freezing", Versus(_RAISED, _FROZEN), "beats", source="ours"),
    _facts("raising-tau-matches-random", Versus(_RAISED, _GROWN), "matches", source="ours"),
    Question(
        "growth-beats-training-on-text",
        Versus(_ON_TEXT, replace(_ON_TEXT, name="trained on", how=_TRAINED_ON.how)),
        "beats",
        source="ours",
    ),
    Question("growth-costs-less-text", Versus(_ON_TEXT, AsCostly(_TEXT_FULL, _ON_TEXT)), "beats"),
)

_SUMMED = PRE_LN.variant("summed", EMBEDDING, architecture="summed")
_SAMEUP = ALTUP.variant("sameup", EMBEDDING, architecture="sameup")
_SEQUENCE, _STRIDED = (
    Entrant(name).on_a_task(architecture=name, depth=4) for name in ("sequence-altup", "strided")
)
ALTERNATING = (
    _on_ladder("altup-beats", Versus(ALTUP), "beats"),
    _on_ladder("altup-is-faster", Versus(ALTUP, read_at="latency"), "beats"),
    _on_ladder("recycled-altup-beats", Versus(RECYCLED), "beats"),
    Question("altup-gain-grows", change_with_size(Versus(ALTUP)), "beats", RUNGS[-1:], seeds=5),
    Question("altup-beats-summed", Versus(ALTUP, _SUMMED), "beats"),
    Question("altup-beats-sameup", Versus(ALTUP, _SAMEUP), "beats"),
    _encoder_decoder(
        "altup-beats-encoder-decoder", Versus(ALTUP.on_a_task(), PRE_LN.on_a_task()), "beats"
    ),
    _encoder_decoder("sequence-altup-beats-strided", Versus(_SEQUENCE, _STRIDED), "beats"),
)

_MAIN = (PRE_LN, SAS_P, TOKENFORMER, ALTUP)
_MUON = [arm.variant(f"{arm.name} with Muon", EMBEDDING, optimiser="muon") for arm in _MAIN]
COMBINED = (
    Question(
        "all-three-flops", Versus(ALL_THREE, read_at="flops"), "matches", RUNGS, source="ours"
    ),
    Question("ranking-survives-muon", worst_upset(_MAIN, _MUON), "matches", source="ours"),
)

QUESTIONS = (*SIMPLIFIED, *TOKENS_AND_GROWTH, *ALTERNATING, *COMBINED)
# A control: the whole interval must show a gain of 0.05 nats.
CAPACITY = _facts("base-lacks-capacity", Versus(_FULL_TOKENS, _BASE), "beats", source="control")
EVERYTHING = (*QUESTIONS, CAPACITY)
# Run only once the ladder's record, and so its prediction for each, is committed.
PREDICTED = tuple(
    Question(f"{arm.name}-held-out", Versus(arm), "matches", (HELD_OUT,)) for arm in _MAIN[1:]
)
