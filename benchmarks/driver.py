"""What a contender's process shares with the harness. Peers import it too, so it needs nothing.

A driver passes `main` a function for each step, and the harness names the one to run.
"""

import json
import os
import sys
import time

URL = os.environ.get("BENCH_URL", "")
OPTIONS = json.loads(os.environ.get("BENCH_OPTIONS", "{}"))
COUNT = OPTIONS.get("count", 0)

_handled = 0


def tell(value):
    print(f"@{json.dumps(value)}", flush=True)


def handled():
    """The whole of every contender's no-op handler."""
    global _handled
    _handled += 1
    if _handled in (1, COUNT):
        tell(time.monotonic())


def main(steps):
    steps[sys.argv[1]]()
