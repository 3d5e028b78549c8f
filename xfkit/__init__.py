"""Transformers from three replaceable parts: a projection, a block and a stream.

The public interface is what this module and each subpackage list in `__all__`.
"""

from importlib.util import find_spec

import lazy_loader

# Each name in __init__.pyi is loaded when first used, so the command line starts before torch does.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Without the subpackages, or `import *` would load matplotlib and need nbgrader.
__all__ = [name for name in _names if not find_spec(f"{__name__}.{name}")]
