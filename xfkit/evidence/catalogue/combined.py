"""Our own questions about the three ideas together. No paper makes these claims."""

from xfkit.evidence.catalogue.differences import Versus
from xfkit.evidence.catalogue.entrants import ALL_THREE, ALTUP, SAS_P, TOKENFORMER
from xfkit.evidence.catalogue.kinds import Question

CLAIMS = (
    Question(
        id="all-three-flops",
        claim="All three ideas together match Pre-LN at equal FLOPs",
        paper="combined",
        source="ours",
        reports="Nothing: the three papers never meet. The question is ours.",
        paper_scale="over 100M parameters, for each idea alone",
        paper_parameters=124e6,
        chapter="beyond/all-three-at-once",
        contrast=Versus(ALL_THREE, read_at="flops", beside=(SAS_P, TOKENFORMER, ALTUP)),
        relation="matches",  # the larger sizes are on the agenda
    ),
)
