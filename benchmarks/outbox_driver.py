"""This outbox: the real `drain_outbox`, with policies, validation, leases and fairness on."""

import os

import django
from django.core.management import call_command

from benchmarks import driver


def fill():
    from benchmarks.project.events import Happened
    from benchmarks.project.jobs import noop
    from outbox.events import publish_many
    from outbox.jobs import enqueue_many
    from tenancy.transaction import unit_of_work

    call_command("migrate", verbosity=0)
    workspaces = driver.OPTIONS.get("workspaces", 1)
    # Ten rounds, so that a workspace's rows lie scattered through the table as real ones do.
    for start in range(10 * workspaces):
        numbers = range(start, driver.COUNT, 10 * workspaces)
        with unit_of_work(start % workspaces + 1):
            if driver.OPTIONS.get("jobs"):
                enqueue_many(noop.using().prepare(a=n, b=n) for n in numbers)
            else:
                publish_many(Happened(a=n, b=n) for n in numbers)


os.environ["DJANGO_SETTINGS_MODULE"] = "benchmarks.project.settings"
django.setup()
driver.main({"fill": fill, "work": lambda: call_command("drain_outbox", verbosity=0)})
