"""Fill the queues, drain them, and read what happened."""

from collections import Counter
from io import StringIO

from django.core.management import call_command

from outbox.events import publish_many
from outbox.jobs import enqueue_many
from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.lab.acts import marks_folder
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Trace
from tests.support.basics import everywhere, sql


def drain(*arguments):
    call_command("drain_outbox", "--once", *arguments, stdout=StringIO())


def poke(*scripts, workspace="a", kind=Poked):
    with unit_of_work(workspace):
        return publish_many(kind(number=n, script=script) for n, script in enumerate(scripts))


def send_errand(script="", *, workspace="a", job=errand, **options):
    with unit_of_work(workspace):
        return job.using(**options).enqueue(script=script)


def change_rows(model, **changes):
    with maintenance("a test rewrites rows"):
        model.objects.update(**changes)


def only(model):
    [row] = everywhere(model)
    return row


def states(model):
    return Counter(everywhere(model.objects.values_list("state", flat=True)))


def all_processed(model=OutboxEvent):
    return set(states(model)) == {State.PROCESSED}


def leave_trace(event, by):
    Trace.objects.create(workspace=event.workspace, by=by, number=event.payload.number)


def traces(by="consumer"):
    return sorted(everywhere(Trace.objects.filter(by=by).values_list("number", flat=True)))


def marks(name):
    """Return the (pid, time) of each time that a script passed `mark:NAME`."""
    path = marks_folder() / name
    lines = path.read_text().splitlines() if path.exists() else []
    return [(int(pid), float(at)) for pid, at in map(str.split, lines)]


def fill(workspace, count, state="ready"):
    with maintenance("a test fills the queue"):
        sql(
            """
            INSERT INTO outbox_event (workspace, lane, type, payload, state, due_at, processed_at)
            SELECT %(workspace)s, %(workspace)s, 'lab.poked', '{}', %(state)s, clock_timestamp(),
                CASE %(state)s WHEN 'processed' THEN now() - interval '8 days' END
            FROM generate_series(1, %(count)s)
            """,
            {"workspace": workspace, "count": count, "state": state},
        )


def all_done():
    return all_processed() and all_processed(OutboxJob)


def attempts(**where):
    rows = (everywhere(model.objects.filter(**where)) for model in (OutboxEvent, OutboxJob))
    return {row.attempts for each in rows for row in each}


def send_errands(script, count, *, workspace="a", job=errand):
    with unit_of_work(workspace):
        enqueue_many(job.using().prepare(script=script) for _ in range(count))


def state_of(model, row_id):
    return everywhere(model.objects.filter(pk=row_id))[0].state


def fill_jobs(count, name, *, lanes=1, state="ready", due="now()"):
    """Lanes are numbered from 1."""
    with maintenance("a test fills the queue"):
        sql(
            f"""
            INSERT INTO outbox_job (workspace, lane, name, payload, state, due_at)
            SELECT 'm', %(name)s || ' ' || n %% %(lanes)s + 1, %(name)s, '{{"script": ""}}',
                %(state)s, {due}
            FROM generate_series(1, %(count)s) AS n
            """,
            {"name": name, "count": count, "lanes": lanes, "state": state},
        )
