"""The claims of Tokenformer, but for those on how a grown model trains."""

from functools import partial
from typing import Any

from xfkit.evidence.catalogue import measurements
from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import TOKENFORMER
from xfkit.evidence.catalogue.growth import SERIES
from xfkit.evidence.catalogue.kinds import ON_THE_LADDER, Measured, Question

_FIRST_SIZE: dict[str, Any] = {
    "paper": "tokenformer",
    "paper_scale": "124M parameters, trained on 300B tokens of OpenWebText (by section 4.1; "
    "table 7 says 60B)",
    "paper_parameters": 124e6,
    "chapter": "tokenformer/parameters-as-tokens",
}
_measured = partial(
    Measured, **SERIES, architecture="tokenformer", relation="at most", preset="growth-124m"
)
_FROM_SCRATCH = (
    "Trained from scratch, Tokenformer reaches a perplexity of 16.41, and the Transformer of its "
    "size 17.06 (tables 6 and 7)."
)
_CONSTANT = "Growth by tokens leaves the width, and so the cost of attention, as it was (table 8)."

CLAIMS: tuple[Question | Measured, ...] = (
    Question(
        id="tokenformer-matches",
        claim="Tokenformer matches Pre-LN at equal parameters",
        reports=_FROM_SCRATCH,
        **_FIRST_SIZE,
        contrast=Versus(TOKENFORMER),
        **ON_THE_LADDER,
        relation="matches",
        equal="parameters",
        predicts=True,
    ),
    _measured(
        id="growth-keeps-the-function",
        claim="Growth with zero keys keeps the function",
        reports="With zero keys and a fixed scale, the output is unchanged (appendix B). It is a "
        "proof, with no measurement.",
        measure=measurements.logit_change,
        metric="largest change in a logit, in float32",
        bound=1e-4,
        form="{:.1g}",
    ),
    _measured(
        id="growth-keeps-attention-flops",
        claim="Growth adds no FLOPs to attention between tokens",
        reports=_CONSTANT,
        measure=measurements.context_flops_rise,
        metric="rise in token-token FLOPs, for four times the parameter tokens",
        bound=0,
        form="{:+z.0%}",
        work="count",
    ),
    _measured(
        id="growth-keeps-attention-time",
        claim="Growth adds no time to attention over a long context",
        reports=f"{_CONSTANT} The paper counts this cost, and does not time it.",
        measure=measurements.context_time_rise,
        metric="rise in the time that a long context adds, for four times the parameter tokens",
        bound=0.2,  # doubling a Transformer's width, for as many weights, doubles those FLOPs
        form="{:+z.0%}",
        work="timing",
        scales=("small",),
    ),
)
