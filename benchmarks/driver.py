"""What a contender's process shares with the harness. Peers import it too, so it needs nothing.

A driver passes `main` a function for each step, and the harness names the one to run.
"""

import atexit
import itertools
import json
import logging
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

URL = os.environ.get("BENCH_URL", "")
OPTIONS = json.loads(os.environ.get("BENCH_OPTIONS", "{}"))
COUNT = OPTIONS.get("count", 0)
PROCESSES = OPTIONS.get("processes", 1)  # Each counts its own calls.
PACE = OPTIONS.get("pace")  # Seconds between single items, when it is their latency that counts.

_handled = itertools.count(1)
_handled_at = {}


def tell(value):
    print(f"@{json.dumps(value)}\n", end="", flush=True)  # One write, as processes share the pipe.


def handled(number):
    """The whole of every contender's no-op handler."""
    if PACE:
        _handled_at[number] = time.monotonic()
    count = next(_handled)
    if count == 1 and COUNT:
        tell(time.monotonic())
    if count == COUNT // PROCESSES:
        tell(_handled_at)


def paced():
    for number in range(COUNT):
        time.sleep(PACE)
        yield number


def timed(work):
    """For work with no handler of the benchmark's. Its start-up counts against it."""
    time.sleep(max(0, OPTIONS.get("start_at", 0) - time.monotonic()))
    tell(time.monotonic())
    work()
    tell(time.monotonic())


def main(steps):
    steps[sys.argv[1]]()


def set_up_django(settings):
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = settings
    django.setup()


def set_up_forge(*, migrate=True, **environment):
    """Start Django as the forge, on the benchmark's database."""
    from django.core.management import call_command

    data_dir = tempfile.mkdtemp(prefix="forge-bench-")
    atexit.register(shutil.rmtree, data_dir)
    os.environ.update(DATABASE_URL=URL, DATA_DIR=data_dir, EMAIL_URL="dummymail://", **environment)
    os.environ["SECRET_KEY"] = "only for the benchmarks"
    set_up_django("forge.site.settings")
    if migrate:
        call_command("migrate", verbosity=0)
    logging.disable(logging.WARNING)


def drain_outbox(*arguments):
    """As from the command line. Through `call_command`, `--once` would start no process."""
    from django.core.management import execute_from_command_line

    options = ["--skip-checks", "--verbosity=0", f"--processes={PROCESSES}"]
    execute_from_command_line(["manage.py", "drain_outbox", *options, *arguments])


def milliseconds(function, runs=3):
    """Return the median time of a few calls."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        function()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


def produce(transaction, enqueue):
    """Commit one item at a time, and tell when each was about to commit."""
    committing_at = {}
    for number in paced():
        with transaction():
            enqueue(number)
            committing_at[number] = time.monotonic()
    tell(committing_at)


def cost(transaction, change, enqueue):
    """Tell the microseconds that an item adds to a transaction, its commit and hooks included."""
    without, with_item = [], []
    for number in range(COUNT):
        for times in (without, with_item):
            started = time.perf_counter()
            with transaction():
                change(number)
                if times is with_item:
                    enqueue(number)
            times.append(time.perf_counter() - started)
    tell((statistics.median(with_item) - statistics.median(without)) * 1e6)


def peak_megabytes(pid):
    """Of the largest among a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = [Path(f"/proc/{each}/status").read_text() for each in (pid, *children)]
    return max(int(kb) for each in statuses for kb in re.findall(r"VmHWM:\s*(\d+)", each)) / 1024
