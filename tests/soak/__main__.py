import argparse
import logging
import os
import sys
import time

import django


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=")
    parser.add_argument("--seed", type=int, default=int(time.time()) % 100_000)
    parser.add_argument("--changes", type=int, default=100_000)
    parser.add_argument("--disruptions", type=int, default=120)
    parser.add_argument("--crashes", type=int, default=6)
    parser.add_argument(
        "--no-fence", dest="fence", action="store_false", help="It should then fail."
    )
    options = vars(parser.parse_args())

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    logging.getLogger("tenancy").setLevel(logging.ERROR)
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from tests.soak.run import Soak
    from tests.support.databases import tcp_settings, throwaway_cluster
    from tests.support.processes import Processes

    print(f"Soaking with {options}", flush=True)
    started, processes = time.monotonic(), Processes(settings.DATA_DIR)
    with throwaway_cluster(settings.DATA_DIR / "postgres") as cluster:
        connection.settings_dict.update(tcp_settings(cluster))
        call_command("migrate", run_syncdb=True, verbosity=0)
        soak = Soak(cluster, processes, **options)
        try:
            faults = soak.run()
        finally:
            processes.kill_all()
        print(
            f"{soak.written():,} changes in {time.monotonic() - started:.0f} s; {dict(soak.done)}"
        )
    print(
        f"FAILED: {faults}" if faults else "Passed: nothing lost, invented, repeated or set aside."
    )
    return bool(faults)


sys.exit(main())
