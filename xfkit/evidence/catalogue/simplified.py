"""The claims of Simplifying Transformer Blocks."""

from dataclasses import replace
from functools import partial
from typing import Any

from xfkit.evidence.catalogue import measurements
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import (
    GPT2_START,
    MLP_GAIN,
    NO_NORM,
    NO_SKIP,
    PRE_LN,
    RUNGS,
    SAS,
    SAS_P,
    SKIPINIT,
)
from xfkit.evidence.catalogue.kinds import ON_THE_LADDER, Counted, Measured, Question
from xfkit.evidence.catalogue.setups import baseline_setup
from xfkit.evidence.experiments.verdicts import ERROR_MARGIN
from xfkit.evidence.measures.costs import cost

_CODE_MODEL: dict[str, Any] = {
    "paper": "simplified",
    "paper_scale": "a baseline of 167M parameters, trained on about 700M tokens of Python",
    "paper_parameters": 167e6,
}
_UNTRAINED: dict[str, Any] = _CODE_MODEL | {"paper_scale": "18 blocks of width 768"}
_BERT: dict[str, Any] = {
    "paper": "simplified",
    "paper_scale": "a BERT of 120M parameters, trained for 24 hours on one RTX 2080 Ti",
    "paper_parameters": 120e6,
    "chapter": "simplified/does-it-hold",
}
_taken_apart = partial(Question, **_CODE_MODEL, chapter="simplified/taking-the-block-apart")
_further = partial(_taken_apart, chapter="simplified/does-it-hold")
_at_the_start = partial(
    Measured,
    **_UNTRAINED,
    chapter="simplified/why-deep-transformers-collapse",
    measure=measurements.last_cosine,
    metric="mean cosine between tokens after the last block",
    form="{:z.3f}",
    preset="codeparrot-18",
)
# "About 15%" is taken to mean at least 10%.
_about_15 = partial(
    Measured, **_BERT, architecture="sas-p", relation="at least", bound=0.1, preset="crammed-bert"
)
_EQUAL_STEPS = (
    "Step for step, the loss of SAS and SAS-P about equals Pre-LN's (figure 26). The result is a "
    "plot, with no final loss in the text."
)
_DEEP = SAS_P.variant("twice as deep", MLP_GAIN, depth=8)
_ENCODER = replace(PRE_LN.on_a_task(), starts=SAS_P.starts)
_DOUBTS: dict[str, dict[str, Any]] = {
    "SAS-P with one wide head": {"heads": 1},
    "SAS-P from the paper's start": GPT2_START,
    "SAS, at SAS-P's settings": {"architecture": "sas"},
    "the parallel block, at Pre-LN's": baseline_setup(RUNGS[0]) | {"architecture": "parallel"},
}

CLAIMS: tuple[Question | Measured | Counted, ...] = (
    _further(
        id="sas-p-matches",
        claim="SAS-P matches Pre-LN at equal steps",
        reports=_EQUAL_STEPS,
        contrast=Versus(SAS_P),
        **ON_THE_LADDER,
        relation="matches",
        predicts=True,
        doubts=partial(SAS_P.second_guessed, _DOUBTS),
    ),
    _further(
        id="sas-matches",
        claim="SAS matches Pre-LN at equal steps",
        reports=_EQUAL_STEPS,
        contrast=Versus(SAS),
        **ON_THE_LADDER,
        relation="matches",
    ),
    _at_the_start(
        id="no-skip-collapses",
        claim="Without attention's skip, a new model's tokens collapse",
        reports="Removing the skip leads to rank collapse, which harms training (section 4.1, "
        "after earlier work). The paper gives no measurement.",
        architecture="no-skip",
        relation="at least",
        bound=0.9,
    ),
    _at_the_start(
        id="shaping-prevents-collapse",
        claim="Shaped attention prevents that collapse",
        reports="Shaped attention starts as the identity, so signals pass well without the skip "
        "(section 4.1). The paper gives no measurement.",
        architecture="skipinit",
        relation="at most",
        bound=0.5,
    ),
    _taken_apart(
        id="no-skip-trails",
        claim="Simply removing the skip trains worse than Pre-LN",
        reports="The naive removal of attention's skip trains poorly (section 4.1).",
        contrast=Versus(NO_SKIP),
        relation="trails",
    ),
    _taken_apart(
        id="skipinit-trails",
        claim="Shaped attention alone still trails Pre-LN",
        reports="V-SkipInit learns more slowly than Pre-LN, step for step (figure 2).",
        contrast=Versus(SKIPINIT),
        relation="trails",
    ),
    _taken_apart(
        id="no-norm-trails",
        claim="SAS-P learns more slowly without its norms",
        reports="SAS-P without norms trains, and ends at about 1.245 where Pre-LN ends at about "
        "1.155 (section 4.4, and the official code's README).",
        contrast=Versus(NO_NORM, SAS_P),
        relation="trails",
    ),
    Counted(
        id="sas-parameters",
        claim="Simplified attention cuts 167M parameters to 146M",
        reports="Without the value and projection matrices, the model has 146M parameters in "
        "place of 167M (section 4.2).",
        **_UNTRAINED,
        chapter="judging/counting-the-cost",
        count=lambda: {n: cost(n, preset="codeparrot-18").parameters for n in ("pre-ln", "sas")},
        stated={"pre-ln": 167_000_000, "sas": 146_000_000},
        unit=1_000_000,
    ),
    _about_15(
        id="sas-p-is-smaller",
        claim="SAS-P has about 15% fewer parameters",
        reports="BERT's 120M parameters become 101M (table 1), which the abstract calls 15% fewer.",
        measure=measurements.saving,
        metric="share of Pre-LN's parameters saved",
        form="{:z.1%}",
        work="count",
    ),
    _about_15(
        id="sas-p-trains-faster",
        claim="SAS-P has about 15% more throughput in training",
        reports="In 24 hours on a GPU, SAS-P gets through 1.16 times as many batches as Pre-LN "
        "(table 1).",
        measure=partial(measurements.speed_up, training=True),
        metric="tokens a second over Pre-LN's, in training",
        form="{:+z.1%}",
        work="timing",
        headline=True,
    ),
    _about_15(
        id="sas-p-infers-faster",
        claim="SAS-P has about 15% more throughput in inference",
        reports="The introduction claims 16% at inference too. We found no measurement of it in "
        "the paper, and time whole forward passes.",
        measure=partial(measurements.speed_up, training=False),
        metric="tokens a second over Pre-LN's, in forward passes",
        form="{:+z.1%}",
        work="timing",
    ),
    _further(
        id="sas-p-gains-from-depth",
        claim="SAS-P gains from twice as many blocks",
        reports="From 18 blocks to 72, Pre-LN and the simplified blocks all improve, those with "
        "norms along almost the same curves, and V-SkipInit gets worse (figure 6).",
        contrast=Versus(_DEEP, SAS_P),
        relation="beats",
        seeds=5,
        control="depth-helps",
        headline=True,
    ),
    Question(
        id="sas-p-matches-encoder",
        claim="SAS-P matches Pre-LN as an encoder",
        reports="In BERT's pretraining, the simplified blocks match Pre-LN hour for hour (figure "
        "7). On GLUE, SAS-P then scores 78.3 ± 0.4 and Pre-LN 78.9 ± 0.7 (table 1). We compare at "
        "equal steps, and a maze stands in for GLUE.",
        **_BERT,
        contrast=Versus(SAS_P.on_a_task(), _ENCODER),
        relation="matches",
        scales=("maze-end",),
        seeds=5,
        metric="test_error",
        margin=ERROR_MARGIN,
        control="encoder-beats-bag-of-words",
        headline=True,
    ),
)
