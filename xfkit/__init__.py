"""Transformers from three replaceable parts: a projection, a block and a stream.

The public interface is what this module and each subpackage list in `__all__`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from xfkit.editions import check_edition
from xfkit.errors import InputError, TrainingWarning
from xfkit.version import __version__

if TYPE_CHECKING:
    from xfkit.comparing import compare
    from xfkit.evidence.experiments.arms import Arm
    from xfkit.evidence.measures.audits import audit
    from xfkit.models.altup import AltUp, RecycledAltUp, altup_step
    from xfkit.models.classifier import add_classifier
    from xfkit.models.generation import generate
    from xfkit.models.growth import grow
    from xfkit.models.parts import build
    from xfkit.models.retrofit import add_altup
    from xfkit.models.simplified import SAS, SASP, shaped_attention
    from xfkit.models.tokenformer import Pattention, pattention
    from xfkit.registering import register
    from xfkit.training.checkpoint import load, save
    from xfkit.training.pretrained import from_pretrained

__all__ = [
    "SAS",
    "SASP",
    "AltUp",
    "Arm",
    "InputError",
    "Pattention",
    "RecycledAltUp",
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
_HOMES = {
    "SAS": "models.simplified",
    "SASP": "models.simplified",
    "AltUp": "models.altup",
    "Arm": "evidence.experiments.arms",
    "Pattention": "models.tokenformer",
    "RecycledAltUp": "models.altup",
    "add_altup": "models.retrofit",
    "add_classifier": "models.classifier",
    "altup_step": "models.altup",
    "audit": "evidence.measures.audits",
    "build": "models.parts",
    "compare": "comparing",
    "from_pretrained": "training.pretrained",
    "generate": "models.generation",
    "grow": "models.growth",
    "load": "training.checkpoint",
    "pattention": "models.tokenformer",
    "register": "registering",
    "save": "training.checkpoint",
    "shaped_attention": "models.simplified",
}
_PACKAGES = ("course", "data", "evidence", "figures", "labs", "models", "training")


def __getattr__(name: str) -> Any:
    """Each is loaded when it is first used, so that the command line starts before torch does."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"xfkit.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"xfkit.{name}")
    raise AttributeError(f"module 'xfkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
