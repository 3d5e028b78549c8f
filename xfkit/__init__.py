"""Transformers from three replaceable parts: a projection, a block and a stream.

The public interface is what this module and each subpackage list in `__all__`.
"""

from xfkit.comparing import compare
from xfkit.editions import check_edition
from xfkit.errors import InputError, TrainingWarning
from xfkit.evidence.arms import Arm
from xfkit.evidence.audits import audit
from xfkit.models.altup import altup_step
from xfkit.models.classifier import add_classifier
from xfkit.models.generation import generate
from xfkit.models.growth import grow
from xfkit.models.parts import build
from xfkit.models.registration import register
from xfkit.models.retrofit import add_altup
from xfkit.models.simplified import shaped_attention
from xfkit.models.tokenformer import pattention
from xfkit.training.checkpoint import load, save
from xfkit.training.pretrained import from_pretrained
from xfkit.version import __version__

__all__ = [
    "Arm",
    "InputError",
    "TrainingWarning",
    "__version__",
    "add_altup",
    "add_classifier",
    "altup_step",
    "audit",
    "build",
    "check_edition",
    "compare",
    "from_pretrained",
    "generate",
    "grow",
    "load",
    "pattention",
    "register",
    "save",
    "shaped_attention",
]
