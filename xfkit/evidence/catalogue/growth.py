"""Tokenformer's claims about growth: on a table of facts, where capacity is short, and on text."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from xfkit.evidence.catalogue import controls
from xfkit.evidence.catalogue.chains import AsCostly, Chain
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.enquiry import plans_for
from xfkit.evidence.catalogue.entrants import EMBEDDING, PRE_LN, RATE, TOKENFORMER, Entrant
from xfkit.evidence.catalogue.growth_trial import NOISE, UNCHANGED
from xfkit.evidence.catalogue.kinds import Question
from xfkit.evidence.catalogue.tuning import DECAY
from xfkit.models.networks import Network
from xfkit.training import checkpoint

KEPT = Path(__file__).parent / "base"
# A stage is a tenth of the full budget, and gives a new parameter about 70 tokens, as in the paper.
FULL_STEPS, STAGE_STEPS, TOKENS = 15_000, 1500, (18, 32, 52, 80)
_SEARCHED = {"width": 24, "steps": 6000, "weight_decay": 0.03}
_FEW_TOKENS, _NARROW = (
    replace(arm, choices=(*arm.choices, DECAY), starts=arm.starts[-1:])  # the TPU code's
    for arm in (
        TOKENFORMER.on_a_task(tokens=TOKENS[0], **_SEARCHED),
        PRE_LN.on_a_task(**_SEARCHED),
    )
)
_WIDE = {"width": 48, "heads": 4}  # as many parameters as the last stage has
_LARGE = _NARROW.variant("pre-ln from scratch", **_WIDE)
_MANY_TOKENS = _FEW_TOKENS.variant("tokenformer from scratch", tokens=TOKENS[-1])
_ONE_STAGE = _LARGE.variant("pre-ln for one stage", EMBEDDING, steps=STAGE_STEPS)
BASE, _NARROW_BASE, _FULL = (  # on the full budget, each searches its rate again
    Entrant(arm.name, {"steps": FULL_STEPS}, (RATE,), like=arm)
    for arm in (_FEW_TOKENS, _NARROW, _LARGE)
)

_STAGES = tuple({"tokens": tokens, "steps": STAGE_STEPS} for tokens in TOKENS[1:])
_GROWN = Chain("random keys", BASE, _STAGES, {"init": "random keys"})
_FROZEN = replace(_GROWN, name="zero keys", how={"init": "zero keys"})
_RAISED = replace(_GROWN, name="tau raised", how={"init": "zero keys", "raise_tau": True})
_TRAINED_ON = replace(_GROWN, name="trained on", how={"init": UNCHANGED})
_AT_ONCE = {"steps": len(_STAGES) * STAGE_STEPS}  # a width can only be cloned whole
_MORE_TOKENS = replace(_GROWN, name="more tokens", stages=(_STAGES[-1] | _AT_ONCE,))
_MORE_WIDTH = Chain(
    "more width",
    _NARROW_BASE,
    (_WIDE | _AT_ONCE,),
    {"init": "faint noise"},
    (("init", tuple(NOISE)),),
)
# These two come to about the length at which they were searched.
_AS_COSTLY, _AS_COSTLY_TOKENS = (AsCostly(arm, _GROWN, ()) for arm in (_LARGE, _MANY_TOKENS))

_TEXT_BASE = Entrant("tokenformer", {"tokens": 36}, like=TOKENFORMER)
_ON_TEXT = replace(_GROWN, base=_TEXT_BASE, stages=({"tokens": 72, "steps": 1560},))
_TEXT_FULL = Entrant("pre-ln from scratch", {"width": 64, "heads": 4, "learning_rate": 0.006})

SERIES: dict[str, Any] = {
    "paper": "tokenformer",
    "paper_scale": "124M parameters, trained on 300B tokens of OpenWebText and grown to 1.4B",
    "paper_parameters": 1.4e9,
    "chapter": "tokenformer/growing-a-model",
}
_on_text = partial(Question, **SERIES, relation="beats", equal="flops", source="ours")
_on_facts = partial(
    Question, **SERIES, relation="beats", scales=("facts",), control="base-lacks-capacity"
)
_headline = partial(_on_facts, seeds=5, headline=True, equal="parameters")
_NO_CONTROL = "The paper has no such control. It credits the gains of each stage to the new tokens."
_A_THIRD = (
    "The chain reaches about the Transformer's perplexity for about a third of the cost (section "
    "4.1). We give the Transformer the chain's FLOPs, and compare losses."
)
_FIXED_TAU = "The paper's proof keeps tau fixed, and its code raises it at once. This is neither."

CLAIMS = (
    _headline(
        id="grown-beats-stage-4",
        claim="A grown Tokenformer beats a Transformer given one stage",
        reports="With 30B tokens for each stage, the grown model's perplexity is 11.77. A "
        "Transformer trained from scratch on 30B has 13.34 (tables 6 and 7).",
        contrast=Versus(_GROWN, _ONE_STAGE),
    ),
    _headline(
        id="grown-matches-full",
        claim="A grown Tokenformer matches a Transformer on the full budget",
        reports="With 30B tokens for each stage, the grown model's perplexity is 11.77. A "
        "Transformer trained from scratch on 300B has 11.63 (tables 6 and 7).",
        contrast=Versus(_GROWN, _FULL),
        relation="matches",
    ),
    _headline(
        id="growth-costs-less",
        claim="A grown Tokenformer beats a Transformer of the same total cost",
        reports=_A_THIRD,
        contrast=Versus(_GROWN, _AS_COSTLY, beside=(_AS_COSTLY_TOKENS,)),
        equal="flops",
    ),
    _on_facts(
        id="tokens-beat-width",
        claim="A Tokenformer grown by tokens beats a Transformer grown by width",
        reports="Grown to 757M parameters, Tokenformer has a perplexity of 11.5, and a Transformer "
        "12.1 by Net2Net or 12.0 by HyperCloning. They start from 16.1 and 16.4 (table 8).",
        contrast=Versus(_MORE_TOKENS, _MORE_WIDTH),
        equal="parameters",
    ),
    _on_facts(
        id="growth-beats-training-on",
        claim="Growing a Tokenformer beats training it on, for the same FLOPs",
        reports=_NO_CONTROL,
        source="ours",
        contrast=Versus(_GROWN, _TRAINED_ON, beside=(_MORE_TOKENS,)),
        equal="flops",
    ),
    _on_facts(
        id="raising-tau-beats-freezing",
        claim="With zero keys, raising tau during the warm-up beats leaving it",
        reports=_FIXED_TAU,
        source="ours",
        contrast=Versus(_RAISED, _FROZEN),
    ),
    _on_facts(
        id="raising-tau-matches-random",
        claim="Zero keys with tau raised match the paper's random keys",
        reports=_FIXED_TAU,
        source="ours",
        contrast=Versus(_RAISED, _GROWN),
        relation="matches",
    ),
    _on_text(
        id="growth-beats-training-on-text",
        claim="On text, growing a Tokenformer beats training it on, for the same FLOPs",
        reports=_NO_CONTROL,
        contrast=Versus(_ON_TEXT, replace(_ON_TEXT, name="trained on", how=_TRAINED_ON.how)),
    ),
    _on_text(
        id="growth-costs-less-text",
        claim="On text, a grown Tokenformer beats a Transformer of the same cost",
        reports=f"{_A_THIRD} Our first model has read far less text for its size than theirs.",
        contrast=Versus(_ON_TEXT, AsCostly(_TEXT_FULL, _ON_TEXT)),
    ),
)
CAPACITY = controls.gain(
    id="base-lacks-capacity",
    claim="The model to be grown is short of capacity: a larger one beats it in fewer steps",
    chapter=SERIES["chapter"],
    plans=partial(plans_for, partial(Versus(_AS_COSTLY_TOKENS, BASE), scale="facts"), 3),
)


def growth_base() -> Network:
    """The Tokenformer that the growth study grows, as seed 1 left it after the full budget."""
    return checkpoint.load(KEPT)
