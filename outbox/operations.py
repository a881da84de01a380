"""What an operator can do to rows. Call these with the OPERATE capability."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from outbox.models import QueueRow, State


def retry(rows: QuerySet[QueueRow]) -> int:
    """Make waiting and set-aside rows due now, with a fresh set of attempts. Returns how many."""
    idle = rows.filter(worker_id=None).exclude(state=State.PROCESSED)
    return idle.update(state=State.READY, due_at=Now(), waits_for="", attempts=0, crashes=0)
