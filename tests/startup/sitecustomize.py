"""Every Python that the tests start runs this first.

torch's imports make many lasting objects. Sweeping them for garbage again and again, and once more
at exit, would cost each process a second.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
