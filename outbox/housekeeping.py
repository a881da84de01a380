"""Periodic clean-up that the workers do, so that nothing needs cron."""

from collections.abc import Callable
from datetime import timedelta

from django.db.models import Model, QuerySet
from django.db.models.functions import Now

from outbox._queue import registry
from outbox.capabilities import WORK
from tenancy.policies import CapabilityPolicy

__all__ = ["chore", "delete_older_than", "prunable"]

Chore = Callable[[], bool]

BATCH = 2000


def chore(*, name: str) -> Callable[[Chore], Chore]:
    """Have every worker call the function about once a minute, in a short-lived process.

    It should do one small batch in a transaction of its own, and return whether there is more.
    """

    def declare(function: Chore) -> Chore:
        registry.chores.add(name, function)
        return function

    return declare


def prunable(table: str) -> CapabilityPolicy:
    """Let a chore delete from a tenant table, in every workspace, inside `with WORK():`."""
    # PostgreSQL asks for UPDATE before it will lock a row, even to delete it.
    return CapabilityPolicy(
        name=f"{table}_prune", capability=WORK.name, commands=["SELECT", "UPDATE", "DELETE"]
    )


def delete_older_than(age: timedelta, rows: QuerySet[Model], field: str = "created_at") -> bool:
    """Delete one batch of old rows, and return whether there may be more."""
    old = rows.filter(**{f"{field}__lt": Now() - age}).order_by(field)
    keys = list(old.select_for_update(skip_locked=True).values_list("pk", flat=True)[:BATCH])
    rows.filter(pk__in=keys).delete()
    return len(keys) == BATCH
