"""This outbox: the real `drain_outbox`, with policies, validation, leases and fairness on."""

import resource
import time
from functools import partial

from django.core.management import call_command

from benchmarks import driver

driver.set_up_django("benchmarks.project.settings")

from benchmarks.project import handlers
from benchmarks.project.events import Happened
from benchmarks.project.jobs import noop
from outbox.events import publish, publish_many
from outbox.jobs import enqueue_many
from tenancy.transaction import unit_of_work

WORKSPACES = driver.OPTIONS.get("workspaces", 1)
transaction = partial(unit_of_work, 1)


def install():
    call_command("migrate", run_syncdb=True, verbosity=0)
    with unit_of_work(range(1, WORKSPACES + 1)):
        handlers.open_accounts()


def fill():
    install()
    # Ten rounds, so that a workspace's rows lie scattered through the table as real ones do.
    for start in range(10 * WORKSPACES):
        numbers = range(start, driver.COUNT, 10 * WORKSPACES)
        with unit_of_work(handlers.workspace_of(start)):
            if driver.OPTIONS.get("jobs"):
                enqueue_many(noop.using().prepare(a=n, b=n) for n in numbers)
            else:
                publish_many(Happened(a=n, b=n) for n in numbers)


def announce(number):
    publish(Happened(a=number, b=number))


def write():
    with transaction():
        announce(0)  # Connect before the clock starts.
    time.sleep(driver.OPTIONS["start_at"] - time.monotonic())
    commits, until = 0, time.monotonic() + driver.OPTIONS["seconds"]
    while time.monotonic() < until:
        with transaction():
            handlers.change(commits)
            announce(commits)
        commits += 1
    driver.tell(commits)


def once():
    driver.timed(partial(driver.drain_outbox, "--once"))
    driver.tell(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)


driver.main(
    {
        "install": install,
        "fill": fill,
        "work": driver.drain_outbox,
        "once": once,
        "write": write,
        "produce": partial(driver.produce, transaction, announce),
        "cost": partial(driver.cost, transaction, handlers.change, announce),
    }
)
