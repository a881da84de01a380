"""`python -m forge.local.tether MODULE ...` runs the module, and stops it when stdin closes.

`up` holds the other end of that pipe, so even its kill -9 leaves no server behind.
"""

import os
import runpy
import signal
import sys
from threading import Thread


def stop_when_orphaned() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    Thread(target=stop_when_orphaned, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
