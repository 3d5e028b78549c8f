"""The papers' claims, as data. No verdict is written here: each is computed from runs."""

from xfkit.evidence.catalogue import altup, combined, controls, growth, simplified, tokenformer
from xfkit.evidence.catalogue.kinds import AnyClaim

PAPERS = {
    "simplified": "Simplifying Transformer Blocks",
    "tokenformer": "Tokenformer",
    "altup": "AltUp",
    "combined": "All three together",
    "baseline": "The testbed",
}
CLAIMS: tuple[AnyClaim, ...] = (
    *simplified.CLAIMS,
    *tokenformer.CLAIMS,
    *growth.CLAIMS,
    *altup.CLAIMS,
    *combined.CLAIMS,
    *controls.CLAIMS,
    growth.CAPACITY,
)
