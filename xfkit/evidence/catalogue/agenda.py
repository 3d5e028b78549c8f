"""The questions still to be put on the ladder, with the seeds and margins fixed before their runs.

Once its record is complete, each gets its words, and replaces the claim with the same id.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from xfkit.evidence.catalogue.differences import Contrast, Versus
from xfkit.evidence.catalogue.entrants import (
    ALL_THREE,
    ALTUP,
    HELD_OUT,
    HELD_OUT_SEEDS,
    RUNGS,
    SAS,
    SAS_P,
    TOKENFORMER,
)
from xfkit.evidence.catalogue.kinds import ON_THE_LADDER, Question


def _question(id: str, contrast: Contrast, relation: str, **more: Any) -> Question:
    more |= dict.fromkeys(("paper", "claim", "reports", "paper_scale", "chapter"), "")
    return Question(
        id=id, contrast=contrast, relation=relation, paper_parameters=0, pending=True, **more
    )


_on_ladder: Callable[..., Question] = partial(_question, **ON_THE_LADDER)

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

SIMPLIFIED = (_on_ladder("sas-matches", Versus(SAS), "matches"),)

COMBINED = (
    _question(
        "all-three-flops",
        Versus(ALL_THREE, read_at="flops"),
        "matches",
        scales=RUNGS,
        source="ours",
    ),
)

QUESTIONS = (*SIMPLIFIED, *COMBINED)
# Run only once the ladder's record, and so its prediction for each, is committed.
PREDICTED = tuple(
    _question(
        f"{arm.name}-held-out", Versus(arm), "matches", scales=(HELD_OUT,), seeds=HELD_OUT_SEEDS
    )
    for arm in (SAS_P, TOKENFORMER, ALTUP)
)
