"""The claims of Simplifying Transformer Blocks."""

from functools import partial
from typing import Any

from xfkit.evidence.catalogue import measurements
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import GPT2_START, RUNGS, SAS_P
from xfkit.evidence.catalogue.kinds import ON_THE_LADDER, Counted, Measured, Question, Trained
from xfkit.evidence.catalogue.setups import baseline_setup
from xfkit.evidence.experiments.arms import Arm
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
_taken_apart = partial(
    Trained, **_CODE_MODEL, chapter="simplified/taking-the-block-apart", data="code"
)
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
_DEPTH = (
    "From 18 blocks to 72, Pre-LN and the simplified blocks all improve, those with norms "
    "along almost the same curves, and V-SkipInit gets worse (figure 6)."
)
_NO_NORM = (
    "SAS-P without norms trains, and ends at about 1.245 where Pre-LN ends at about 1.155 "
    "(section 4.4, and the official code's README)."
)
_NAMES = {"pre-ln": "Pre-LN", "sas": "SAS", "sas-p": "SAS-P"}
_DOUBTS: dict[str, dict[str, Any]] = {
    "SAS-P with one wide head": {"heads": 1},
    "SAS-P from the paper's start": GPT2_START,
    "SAS, at SAS-P's settings": {"architecture": "sas"},
    "the parallel block, at Pre-LN's": baseline_setup(RUNGS[0]) | {"architecture": "parallel"},
}


def _parity(id: str, name: str, data: str) -> Trained:
    return _taken_apart(
        id=id,
        claim=f"{_NAMES[name]} matches Pre-LN in short runs on {data}",
        reports=_EQUAL_STEPS,
        arm=Arm(name),
        relation="matches",
        data=data,
    )


CLAIMS: tuple[Question | Trained | Measured | Counted, ...] = (
    Question(
        id="sas-p-matches",
        claim="SAS-P matches Pre-LN at equal steps",
        reports=_EQUAL_STEPS,
        **_CODE_MODEL,
        chapter="simplified/does-it-hold",
        contrast=Versus(SAS_P),
        **ON_THE_LADDER,
        relation="matches",
        predicts=True,
        doubts=partial(SAS_P.second_guessed, _DOUBTS),
    ),
    _parity("sas-matches", "sas", "prose"),
    _parity("sas-p-matches-code", "sas-p", "code"),
    _parity("sas-matches-code", "sas", "code"),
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
        arm=Arm("no-skip"),
        relation="trails",
        seeds=3,
    ),
    _taken_apart(
        id="shaping-recovers",
        claim="Shaped attention beats simply removing the skip",
        reports="With shaped attention and a small MLP gain, the skipless block trains (section "
        "4.1). The paper's curve for this block is labelled V-SkipInit.",
        arm=Arm("skipinit"),
        baseline=Arm("no-skip"),
        relation="beats",
        seeds=3,
    ),
    _taken_apart(
        id="skipinit-trails",
        claim="Shaped attention alone still trails Pre-LN",
        reports="V-SkipInit learns more slowly than Pre-LN, step for step (figure 2).",
        arm=Arm("skipinit"),
        relation="trails",
    ),
    _taken_apart(
        id="identity-matches",
        claim="Without the skip, identity value and projection matrices do no harm",
        reports="The less these matrices may change, the lower the loss, and with the identity "
        "it about equals Pre-LN's (figure 3). Our arm is SAS, which keeps one of them.",
        arm=Arm("sas"),
        baseline=Arm("skipinit"),
        relation="matches",
    ),
    _taken_apart(
        id="no-norm-trains",
        claim="SAS-P without norms still trains: it beats the collapsed block",
        reports=_NO_NORM,
        arm=Arm("sas-p-nonorm"),
        baseline=Arm("no-skip"),
        relation="beats",
        seeds=3,
    ),
    _taken_apart(
        id="no-norm-trails",
        claim="SAS-P learns more slowly without its norms",
        reports=_NO_NORM,
        arm=Arm("sas-p-nonorm"),
        baseline=Arm("sas-p"),
        relation="trails",
        seeds=3,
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
    *(
        _further(
            id=f"{name}-gains-from-depth",
            claim=f"{_NAMES[name]} gains from four times as many blocks",
            reports=_DEPTH,
            arm=Arm(name),
            baseline=Arm(name),
            depths=(1, 4),
            control="depth-helps",
            relation="beats",
            seeds=3,
        )
        for name in ("sas-p", "sas", "pre-ln")
    ),
    _further(
        id="skipinit-ignores-depth",
        claim="Shaped attention alone does as well with a quarter of the blocks",
        reports=_DEPTH,
        arm=Arm("skipinit"),
        baseline=Arm("skipinit"),
        depths=(4, 1),
        control="depth-helps",
        relation="matches",
        seeds=3,
    ),
    Trained(
        id="sas-p-matches-encoder",
        claim="SAS-P matches Pre-LN as an encoder, on masked tokens",
        reports="In BERT's pretraining, the simplified blocks match Pre-LN hour for hour (figure "
        "7). We compare at equal steps.",
        **_BERT,
        arm=Arm("sas-p"),
        network="encoder",
        control="encoder-beats-bag-of-words",
        relation="matches",
    ),
    *(
        Trained(
            id=f"sas-p-matches-{sentences}",
            claim=f"SAS-P's encoder matches Pre-LN's after fine-tuning on {sentences}",
            reports="On GLUE, SAS-P scores 78.3 ± 0.4 and Pre-LN 78.9 ± 0.7 (table 1), after "
            "pretraining for equal time. We compare at equal steps.",
            **_BERT,
            arm=Arm("sas-p"),
            network="encoder",
            control="encoder-beats-bag-of-words",
            downstream=sentences,
            relation="matches",
            margin=ERROR_MARGIN,
        )
        for sentences in ("subjectivity", "polarity")
    ),
)
