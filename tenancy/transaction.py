"""The unit of work: one transaction, inside named workspaces."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connections

from tenancy.commit_hooks import Origin, run_from, wrap_hooks
from tenancy.context import Context, current_database, enter, state_of
from tenancy.errors import OutcomeUnknown, TenancyError
from tenancy.logins import require_isolation
from tenancy.workspaces import Keyed, keys_of

__all__ = ["OutcomeUnknown", "unit_of_work"]


@contextmanager
def unit_of_work(*workspaces: Keyed | Iterable[Keyed], using: str | None = None) -> Iterator[None]:
    """Run the block in one transaction that sees and writes only these workspaces.

    Everything in it, events and jobs included, commits together or not at all. HTTP and SMTP
    calls are refused. A nested unit of work joins the outer transaction, and may narrow its
    workspaces but not widen them. Raises OutcomeUnknown if COMMIT gets no answer.
    """
    keys = keys_of(workspaces)
    if not keys:
        raise TenancyError("A unit of work needs at least one workspace.")
    connection = connections[using or current_database()]
    outer = state_of(connection).context
    if outer and outer.bound is not None and not keys <= outer.bound:
        raise TenancyError(
            f"A nested unit of work cannot add workspace {min(keys - outer.bound)}. "
            "Name every workspace in the outermost one: unit_of_work(first, second)."
        )
    require_isolation(connection, keys)
    with enter(Context(workspaces=keys, bound=keys), connection.alias):
        hooks = len(connection.run_on_commit)
        yield
        wrap_hooks(connection, hooks, partial(run_from, Origin(connection.alias, keys)))
