"""Our own questions about the three ideas together. No paper makes these claims."""

from functools import partial

from xfkit.evidence.catalogue.differences import Versus, worst_upset
from xfkit.evidence.catalogue.entrants import (
    ALL_THREE,
    ALTUP,
    EMBEDDING,
    PRE_LN,
    RUNGS,
    SAS_P,
    TOKENFORMER,
)
from xfkit.evidence.catalogue.kinds import Question

_ours = partial(
    Question,
    paper="combined",
    source="ours",
    paper_scale="over 100M parameters, for each idea alone",
    paper_parameters=124e6,
    chapter="beyond/all-three-at-once",
    relation="matches",
)
_IDEAS = (SAS_P, TOKENFORMER, ALTUP)
_WITH_ADAMW = (PRE_LN, *_IDEAS)
_WITH_MUON = [
    arm.variant(f"{arm.name} with Muon", EMBEDDING, optimiser="muon") for arm in _WITH_ADAMW
]

CLAIMS = (
    _ours(
        id="all-three-flops",
        claim="All three ideas together match Pre-LN at equal FLOPs",
        reports="Nothing: the three papers never meet. The question is ours.",
        contrast=Versus(ALL_THREE, read_at="flops", beside=_IDEAS),
        scales=RUNGS,
    ),
    _ours(
        id="ranking-survives-muon",
        claim="Under Muon, each model still matches those it led under AdamW",
        reports="Nothing. The question is ours. The figure is the loss under Muon of a pair's "
        "leader under AdamW, less the other's, for the pair of the six in which that is highest.",
        contrast=worst_upset(_WITH_ADAMW, _WITH_MUON),
    ),
)
