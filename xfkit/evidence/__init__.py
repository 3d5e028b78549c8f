"""Costs, probes, the papers' claims with their runs and verdicts, and speed on this machine."""

import lazy_loader

# Each name in __init__.pyi is loaded when first used, so `claims` needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
