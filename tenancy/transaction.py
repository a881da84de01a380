"""The unit of work: one transaction, inside named workspaces."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.blocks import (
    Block,
    context_of,
    current_database,
    entered_blocks,
    fallback_database,
)
from tenancy._database.context import Context
from tenancy._database.logins import require_isolation
from tenancy.errors import OutcomeUnknown, TenancyError
from tenancy.workspaces import Keyed, keys_of

__all__ = [
    "OutcomeUnknown",
    "current_database",
    "current_workspaces",
    "in_unit_of_work",
    "unit_of_work",
    "use_database",
]


def unit_of_work(*workspaces: Keyed | Iterable[Keyed], using: str | None = None) -> Block:
    """Run the block in one transaction that sees and writes only these workspaces.

    Everything in it, events and jobs included, commits together or not at all. HTTP and SMTP
    calls are refused. A nested unit of work joins the outer transaction, and may narrow its
    workspaces but not widen them. Raises OutcomeUnknown if COMMIT gets no answer.
    """
    return Block(using, partial(_context_for, keys_of(workspaces)))


def current_workspaces(using: str | None = None) -> frozenset[str]:
    """Return the keys of the open unit of work's workspaces; empty if none is open."""
    context = context_of(connections[using or current_database()])
    return context.workspaces if context else frozenset()


def in_unit_of_work() -> bool:
    """Whether a unit of work, a capability or maintenance is open, on any database."""
    return bool(entered_blocks())


@contextmanager
def use_database(alias: str) -> Iterator[None]:
    """Make `alias` the database of every unit of work in the block that names no other."""
    token = fallback_database.set(alias)
    try:
        yield
    finally:
        fallback_database.reset(token)


def _context_for(
    keys: frozenset[str], connection: BaseDatabaseWrapper, outer: Context | None
) -> Context:
    if not keys:
        raise TenancyError("A unit of work needs at least one workspace.")
    if outer and outer.bound is not None and not keys <= outer.bound:
        raise TenancyError(
            f"A nested unit of work cannot add workspace {min(keys - outer.bound)}. "
            "Name every workspace in the outermost one: unit_of_work(first, second)."
        )
    require_isolation(connection, keys)
    return Context(workspaces=keys, bound=keys)
