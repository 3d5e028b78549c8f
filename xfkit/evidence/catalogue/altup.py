"""The claims of Alternating Updates."""

from functools import partial
from typing import Any

from xfkit.evidence.catalogue import measurements
from xfkit.evidence.catalogue.differences import Versus, change_with_size
from xfkit.evidence.catalogue.entrants import (
    ALTUP,
    PRE_LN,
    RECYCLED,
    RUNGS,
    SAMEUP,
    SUMMED,
    Entrant,
)
from xfkit.evidence.catalogue.kinds import ON_THE_LADDER, Measured, Question
from xfkit.evidence.experiments.verdicts import ERROR_MARGIN

_MECHANISM: dict[str, Any] = {
    "paper": "altup",
    "paper_scale": "that of T5's encoder-decoders, such as T5-Large with 770M parameters",
    "paper_parameters": 770e6,
    "chapter": "altup/predict-compute-correct",
}
_mechanism = partial(Question, **_MECHANISM, relation="beats")
_price = partial(_mechanism, chapter="altup/is-wider-for-free")
_recycled = partial(Measured, **_MECHANISM, architecture="recycled-altup", preset="t5-large")

_RECYCLED = (
    "With about 100 more parameters, T5-Large pretrains to a better quality, with no visible "
    "slowdown (the authors' post on the Google Research blog)."
)
_SEQUENCE, _STRIDED = (
    Entrant(name).on_a_task(architecture=name, depth=4) for name in ("sequence-altup", "strided")
)

CLAIMS: tuple[Question | Measured, ...] = (
    _mechanism(
        id="altup-beats",
        claim="AltUp beats Pre-LN of the same layer width",
        reports="A wider stream adds capacity for little latency, so that AltUp is up to 87% "
        "faster than a dense model of equal accuracy (abstract). The claim above is the first "
        "step of that argument, and says nothing of speed.",
        contrast=Versus(ALTUP),
        **ON_THE_LADDER,
        predicts=True,
    ),
    _price(
        id="altup-is-faster",
        claim="AltUp is fast for its quality: it beats Pre-LN of equal latency",
        reports="T5-Large with AltUp is 27%, 39%, 87% and 29% faster than a dense model of equal "
        "accuracy on four benchmarks, read off a line through the dense sizes (the authors' blog "
        "post). We read that line the other way, as a loss at AltUp's latency.",
        contrast=Versus(ALTUP, read_at="latency"),
        **ON_THE_LADDER,
    ),
    _mechanism(
        id="recycled-altup-beats",
        claim="Recycled-AltUp beats Pre-LN at equal steps",
        reports=_RECYCLED,
        contrast=Versus(RECYCLED),
        **ON_THE_LADDER,
    ),
    _recycled(
        id="recycled-altup-parameters",
        claim="Recycled-AltUp adds almost no parameters",
        reports=_RECYCLED,
        measure=measurements.surplus,
        metric="parameters beyond Pre-LN's",
        relation="at most",
        bound=0.001,
        form="{:z.5%}",
        work="count",
    ),
    _recycled(
        id="recycled-altup-no-slower",
        claim="Recycled-AltUp is hardly any slower",
        reports=_RECYCLED,
        measure=partial(measurements.speed_up, training=False),
        metric="tokens a second over Pre-LN's, in forward passes",
        relation="at least",
        bound=-0.05,
        form="{:+z.1%}",
        work="timing",
    ),
    _price(
        id="altup-gain-grows",
        claim="AltUp gains more at a width of 80 than at 48",
        reports="The authors report that a larger model gains more from AltUp. We have that at "
        "second hand, and could not check their results for each size.",
        contrast=change_with_size(Versus(ALTUP)),
        scales=RUNGS[-1:],
        seeds=5,
    ),
    _mechanism(
        id="altup-beats-summed",
        claim="AltUp beats adding its tables together",
        reports="Nothing that we could check. We ask whether the second table needs a wide stream.",
        source="ours",
        contrast=Versus(ALTUP, SUMMED),
    ),
    _mechanism(
        id="altup-beats-sameup",
        claim="AltUp beats computing the same slice in every layer",
        reports="By other people's accounts, the paper finds that alternating does better.",
        contrast=Versus(ALTUP, SAMEUP),
    ),
    _price(
        id="altup-beats-encoder-decoder",
        claim="AltUp's encoder-decoder beats Pre-LN's",
        reports="The paper's models are T5s, and its speed-ups at equal accuracy are on GLUE, "
        "SuperGLUE, SQuAD and TriviaQA (the authors' blog post). A table of facts stands in for "
        "them: the encoder reads a name, and the decoder writes what it remembers of it.",
        contrast=Versus(ALTUP.on_a_task(), PRE_LN.on_a_task()),
        scales=("recall",),
        control="width-helps-with-recall",
    ),
    _price(
        id="sequence-altup-beats-strided",
        claim="Sequence-AltUp beats striding at the same stride",
        reports="The method extends to the sequence (abstract). We could not check the paper's "
        "comparison. Ours is in a maze, which needs the encoder.",
        contrast=Versus(_SEQUENCE, _STRIDED),
        scales=("maze-route",),
        metric="test_error",
        margin=ERROR_MARGIN,
        control="encoder-decoder-answers",
    ),
)
