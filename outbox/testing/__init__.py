"""For a host's tests. Everything here also works inside a plain Django TestCase."""

from typing import Any, TypeVar

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Now

from outbox.capabilities import OPERATE
from outbox.events import Event
from outbox.jobs import Job
from outbox.models import OutboxEvent, OutboxJob, Throttle
from outbox.testing.inline import DrainFailed, drain
from tenancy.transaction import current_database
from tenancy.workspaces import Keyed, key_of

__all__ = ["DrainFailed", "drain", "enqueued", "published", "skip_backoff"]

E = TypeVar("E", bound=Event)


def published(
    event_type: type[E], *, workspace: Keyed | None = None, using: str | None = None
) -> list[E]:
    """Return the events of this type, oldest first, whether or not they have been consumed."""
    rows = OutboxEvent.objects.filter(type=event_type.event_type)
    return [event_type._codec.decode(text) for text in _payloads(rows, workspace, using)]


def enqueued(
    job: Job[...], *, workspace: Keyed | None = None, using: str | None = None
) -> list[dict[str, Any]]:
    """Return the arguments of each enqueuing of this job, oldest first, whether or not it ran."""
    rows = OutboxJob.objects.filter(name=job.name)
    return [job.codec.decode(text) for text in _payloads(rows, workspace, using)]


def skip_backoff(*, using: str | None = None) -> None:
    """Make due, for the next drain, whatever is delayed, backing off or rate-limited."""
    using = using or current_database()
    with OPERATE(using=using):
        for model in (OutboxEvent, OutboxJob):
            model.objects.using(using).filter(due_at__gt=Now()).update(due_at=Now())
        Throttle.objects.using(using).update(next_start_at=Now())


def _payloads(rows: QuerySet[Any], workspace: Keyed | None, using: str | None) -> list[str]:
    using = using or current_database()
    if workspace is not None:
        rows = rows.filter(workspace=key_of(workspace))
    with OPERATE(using=using):
        as_text = Cast("payload", TextField())
        return list(rows.using(using).order_by("pk").values_list(as_text, flat=True))
