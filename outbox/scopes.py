"""When a scope changes hands."""

from django.db.models import Q

from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.workspaces import Keyed, key_of


def move_scope(scope: Keyed, source: Keyed, target: Keyed) -> None:
    """Move the scope's unfinished events and jobs, in a unit of work over both workspaces.

    Left behind, they would take their subjects for deleted. Leases on them become void, so a
    worker that is running one is rolled back, and it is claimed again in its new workspace.
    """
    where = {"workspace": key_of(source), "scope": key_of(scope)}
    moved = {"workspace": key_of(target), "worker_id": None, "alone": False}
    unfinished = Q(state__in=[State.READY, State.SUSPECT]) | Q(
        state__in=[State.SCHEDULED, State.HELD, State.SET_ASIDE]
    )
    OutboxEvent.objects.filter(unfinished, **where).update(**moved, lane=key_of(target))
    OutboxJob.objects.filter(unfinished, **where).update(**moved)
