"""The ledger's handler alone, in a loop: no queue, no policies, and no wait for the disk."""

import os

from benchmarks import driver

driver.set_up_django("benchmarks.peers.settings")

from django.core.management import call_command
from django.db import connection

from benchmarks.project import handlers


def fill():
    call_command("migrate", run_syncdb=True, verbosity=0)
    handlers.open_accounts()


def loop(numbers):
    connection.cursor().execute("SET synchronous_commit = off")
    for number in numbers:
        handlers.book(number)


def work():
    first = next((n for n in range(1, driver.PROCESSES) if not os.fork()), 0)
    loop(range(first, driver.COUNT, driver.PROCESSES))
    for _ in range(0 if first else driver.PROCESSES - 1):
        os.wait()


driver.main({"fill": fill, "work": work})
