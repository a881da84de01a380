import argparse
import logging
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import django
from django.conf import settings

EXAMPLES = 3
PASSED = (
    "Passed: nothing lost, invented or repeated; no well-behaved tenant lost an attempt; "
    "no writer was a deadlock's victim."
)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make soak ARGS=")
    add = parser.add_argument
    add("--seed", type=int, default=int(time.time()) % 100_000)
    add("--changes", type=int, default=100_000, help="At least this many are committed.")
    add("--disruptions", type=int, default=120, help="Every kind comes once, and then again.")
    add("--workspaces", type=int, default=500, help="Those of well-behaved tenants.")
    add("--rate", type=int, default=200, help="Changes a second, at most.")
    add("--no-fence", dest="fence", action="store_false", help="It should then fail.")
    add("--logs", type=Path, metavar="FOLDER", help="Keep the processes' logs there.")
    return vars(parser.parse_args())


def soak_with(fence, logs, **options):
    from tests.soak.database import migrated_database, remove_fence
    from tests.soak.run import Soak
    from tests.support.processes import Processes

    started, processes = time.monotonic(), Processes(settings.DATA_DIR)
    with migrated_database() as pair:
        if not fence:
            remove_fence()
        soak = Soak(pair, processes, **options)
        try:
            faults = soak.run()
        finally:
            processes.kill_all()
            if logs:
                keep_logs(logs)
        print(f"{soak.written():,} changes in {time.monotonic() - started:.0f} s")
        print(", ".join(f"{name} {count}" for name, count in sorted(soak.done.items())))
    return faults


def keep_logs(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in ("*.log", "*.ledger", "*/server.log"):
        for path in settings.DATA_DIR.glob(pattern):
            shutil.copy(path, folder / "-".join(path.relative_to(settings.DATA_DIR).parts))


def main():
    options = parse_arguments()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    logging.getLogger("tenancy").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it stops what it started.

    print("Soaking with", ", ".join(f"{k}={v}" for k, v in options.items()), flush=True)
    faults = soak_with(**options)
    for rule, found in faults.items():
        print(f"FAILED: {rule}: {len(found)}")
        for example in found[:EXAMPLES]:
            print(f"    {example}")
    if not faults:
        print(PASSED)
    return bool(faults)


sys.exit(main())
