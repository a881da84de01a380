"""The work of bad tenants. The scripts are those of tests/lab/acts.py."""

from django.db.models.functions import Now

from outbox.events import publish
from outbox.jobs import Job
from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.lab.events import Gathered, Poked, Rushed
from tests.lab.jobs import errand
from tests.soak.handlers import rushed_errand
from tests.soak.writer import SHARED_ROWS

PREFIX = "bad:"
WORK = {
    "slow": [
        (Poked, "sleep:2"),
        (Gathered, "sleep:1"),
        (errand, "sleep:3"),
        (errand, "hold_gil:2"),
    ],
    "hanging": [
        (Rushed, "sleep:600"),
        (Rushed, "query:pg_sleep(600)"),
        (rushed_errand, "sleep:600"),
        (rushed_errand, "query:pg_sleep(600)"),
    ],
    "crashing": [(Poked, "segfault"), (Gathered, "exit:0"), (errand, "die")],
    "forking": [(Poked, "fork_only"), (errand, "fork")],
    # Each holds a row that the writers want. A batch of them takes the rows in the wrong order.
    "locking": [
        (Poked, f"count:{SHARED_ROWS[0]} sleep:1.5"),
        *((Gathered, f"count:{row} sleep:0.05") for row in [*reversed(SHARED_ROWS)] * 4),
    ],
}
# These can never succeed, and this is what must be stored as the reason.
CAUSES = {"hanging": "TimeoutError", "crashing": "WorkerDied"}


def send(kind, serial):
    """The tenant is new each time, so that no worker is on its guard."""
    with unit_of_work(f"{PREFIX}{kind}:{serial}"):
        for number, (handler, script) in enumerate(WORK[kind]):
            if isinstance(handler, Job):
                handler.enqueue(number=number, script=script)
            else:
                publish(handler(number=number, script=script))


def kind_of(workspace):
    """Return None for a well-behaved tenant."""
    return workspace.split(":")[1] if workspace.startswith(PREFIX) else None


def hurry_retries():
    """Spare bad tenants their back-off, which would outlast the soak. Nobody else is helped."""
    for model in (OutboxEvent, OutboxJob):
        with maintenance("the soak hurries retries"):
            waiting = model.objects.select_for_update(skip_locked=True).filter(
                state__in=[State.SCHEDULED, State.QUARANTINED],
                workspace__startswith=PREFIX,
                due_at__gt=Now(),
            )
            model.objects.filter(pk__in=[row.pk for row in waiting]).update(due_at=Now())
