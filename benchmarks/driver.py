"""What a contender's process shares with the harness. Peers import it too, so it needs nothing.

A driver passes `main` a function for each step, and the harness names the one to run.
"""

import atexit
import json
import logging
import os
import shutil
import statistics
import sys
import tempfile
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


def set_up_forge(**environment):
    """Start Django as the forge, on the benchmark's database."""
    import django
    from django.core.management import call_command

    data_dir = tempfile.mkdtemp(prefix="forge-bench-")
    atexit.register(shutil.rmtree, data_dir)
    os.environ.update(DATABASE_URL=URL, DATA_DIR=data_dir, EMAIL_URL="dummymail://", **environment)
    os.environ["DJANGO_SETTINGS_MODULE"] = "forge.site.settings"
    django.setup()
    call_command("migrate", verbosity=0)
    logging.disable(logging.WARNING)


def milliseconds(function, runs=3):
    """Return the median time of a few calls."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        function()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)
