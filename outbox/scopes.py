"""When a scope changes hands."""

from django.db.models import Case, Q, When
from django.db.models.functions import Now

from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.workspaces import Keyed, key_of

__all__ = ["move_scope"]


def move_scope(scope: Keyed, source: Keyed, target: Keyed) -> None:
    """Move the scope's unfinished events and jobs, in a unit of work over both workspaces.

    Left behind, they would take their subjects for deleted. A consumer that is running is rolled
    back, and runs again in the new workspace. A job that is running is left to end, and runs again
    only if it used the database after the move.
    """
    unfinished = Q(state__in=[State.READY, State.QUARANTINED]) | Q(
        state__in=[State.SCHEDULED, State.HELD, State.SET_ASIDE]
    )
    where = unfinished & Q(workspace=key_of(source), scope=key_of(scope))
    key = key_of(target)
    OutboxEvent.objects.filter(where).update(workspace=key, lane=key, worker_id=None)
    moved_at = Case(When(worker_id__isnull=False, then=Now()))
    OutboxJob.objects.filter(where).update(workspace=key, moved_at=moved_at)
