"""What an operator can do to rows. Each returns how many it changed.

From a command, each batch commits by itself. In the admin they commit together, with their log.
"""

from collections.abc import Callable
from typing import Any

from django.db import connections
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat, Now

from outbox._operations.criteria import DISCARDABLE, RETRYABLE
from outbox._queue import sql, wakeups
from outbox.capabilities import OPERATE
from outbox.consumers import Consumer
from outbox.models import OutboxEvent, State

BATCH = 10_000
NO_TIMEOUT = {"statement_timeout": "0", "jit": "off"}


def retry(rows: QuerySet[Any]) -> int:
    """Make failed rows due now. Those that were set aside get a fresh set of attempts."""
    return _in_batches(
        rows.filter(RETRYABLE),
        lambda batch: batch.update(
            # One that has killed workers goes on running by itself.
            state=Case(When(crashes=0, then=Value(State.READY)), default=Value(State.QUARANTINED)),
            attempts=Case(When(state=State.SET_ASIDE, then=0), default=F("attempts")),
            due_at=Now(),
        ),
    )


def discard(rows: QuerySet[Any]) -> int:
    """Delete unfinished rows, but for any that a worker is running."""
    return _in_batches(rows.filter(DISCARDABLE), lambda batch: batch.delete()[0])


def replayable(events: QuerySet[OutboxEvent], consumer: Consumer, *, force: bool) -> QuerySet[Any]:
    """An event on its first trip reaches every consumer anyway, so only the others count."""
    finished = Q(state=State.PROCESSED) | Q(replayed=True, worker_id=None)
    events = events.filter(finished, type__in=consumer.types)
    return events if force else events.exclude(done__contains=[consumer.name])


def replay(events: QuerySet[OutboxEvent], consumer: Consumer, *, force: bool) -> int:
    """Send retained events to this consumer, and to no other."""
    name = [consumer.name]
    return _in_batches(
        replayable(events, consumer, force=force),
        lambda batch: batch.update(
            consumers=RawSQL(sql.query("consumers_for_replay"), name * 2),
            done=RawSQL("done - %s::text", name),
            lane=Concat(Value("replay of "), "workspace"),  # New events do not queue behind it.
            replayed=True,
            state=State.READY,
            waits_for="",
            attempts=0,
            due_at=Now(),
            processed_at=None,
        ),
    )


def count(rows: QuerySet[Any]) -> int:
    with OPERATE(using=rows.db, tuning=NO_TIMEOUT):
        return rows.count()


def _in_batches(rows: QuerySet[Any], change: Callable[[QuerySet[Any]], int]) -> int:
    """The conditions are checked again for each batch, since workers do not stand still."""
    with OPERATE(using=rows.db, tuning=NO_TIMEOUT):
        ids = sorted(rows.order_by().values_list("pk", flat=True))
    changed = 0
    for start in range(0, len(ids), BATCH):
        batch = RawSQL("SELECT unnest(%s::bigint[])", [sql.id_array(ids[start : start + BATCH])])
        with OPERATE(using=rows.db, tuning=NO_TIMEOUT):
            changed += change(rows.filter(pk__in=batch))
            queue = "events" if rows.model is OutboxEvent else "jobs"
            wakeups.send_after_commit(queue, connections[rows.db])
    return changed
