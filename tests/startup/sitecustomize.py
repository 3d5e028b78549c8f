"""Every Python that the tests start runs this first.

torch's imports make millions of lasting objects, and sweeping them for garbage again and again, and
once more at exit, costs each process a second.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
