"""Turn two silent mistakes into errors: tenant SQL with no workspace, and network calls."""

import re
import sys
from collections.abc import Callable
from functools import cache
from traceback import walk_stack
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.postgresql.base import CursorDebugWrapper
from django.db.backends.signals import connection_created
from django.db.backends.utils import CursorWrapper

from tenancy.context import innermost, send, state_of
from tenancy.errors import NetworkInUnitOfWork, NoUnitOfWork
from tenancy.registry import capability_policies, tenant_tables

# Django's own tools for whole databases. They run as the login, which sees every workspace.
WHOLE_DATABASE_TOOLS = frozenset(
    {
        "django.contrib.contenttypes.management.commands.remove_stale_contenttypes",
        "django.core.management.commands.dumpdata",
        "django.core.management.commands.flush",
        "django.core.management.commands.inspectdb",
        "django.core.management.commands.loaddata",
        "django.core.management.commands.migrate",
        "django.db.backends.base.creation",
        "django.db.backends.base.schema",
        "django.db.migrations.migration",
    }
)

NETWORK_CALLS = frozenset(
    {"http.client.connect", "http.client.send", "smtplib.connect", "smtplib.send"}
)


@cache
def install() -> None:
    connection_created.connect(_guard_connection)
    for connection in connections.all(initialized_only=True):
        _guard_connection(connection)
    for wrapper in (CursorWrapper, CursorDebugWrapper):
        _guard_copy(wrapper)
    sys.addaudithook(_guard_network)


def _guard_connection(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if connection.vendor == "postgresql" and _guard_query not in connection.execute_wrappers:
        # First, because `execute_wrapper()` removes the last one when its block ends.
        connection.execute_wrappers.insert(0, _guard_query)


def _guard_copy(wrapper: Any) -> None:
    """Django hands `cursor.copy()` straight to psycopg, past its execute wrappers."""
    unguarded = vars(wrapper).get("copy", lambda self, *a, **kw: self.cursor.copy(*a, **kw))

    def copy(self: CursorWrapper, statement: Any, *args: Any, **kwargs: Any) -> Any:
        _admit(statement, self.db)
        return unguarded(self, statement, *args, **kwargs)

    wrapper.copy = copy


def _guard_query(
    execute: Callable[..., Any], sql: Any, params: Any, many: bool, call: dict[str, Any]
) -> Any:
    _admit(sql, call["connection"])
    return execute(sql, params, many, call)


def _admit(sql: Any, connection: BaseDatabaseWrapper) -> None:
    state = state_of(connection)
    if state.unsent:
        send(connection)
    context = state.context
    if context is None or context.capability:
        text = sql if isinstance(sql, str) else _as_text(sql, connection)
        _refuse_tenant_tables(text, context.capability if context else "", connection.alias)


def _as_text(sql: Any, connection: BaseDatabaseWrapper) -> str:
    return sql.decode() if isinstance(sql, bytes) else str(sql.as_string(connection.connection))


def _refuse_tenant_tables(sql: str, capability: str, alias: str) -> None:
    table = _table_beyond(capability, sql)
    if table is None or _called_from(WHOLE_DATABASE_TOOLS):
        return
    if capability:
        raise NoUnitOfWork(
            f"Capability {capability!r} does not reach {table}. Query it in a unit of work, or "
            "give its model a CapabilityPolicy."
        )
    raise NoUnitOfWork(
        f"{table} holds tenant data, and no unit of work is open on database {alias!r}. Run the "
        "query inside `with unit_of_work(workspace):`, and evaluate lazy querysets there too."
    )


def _table_beyond(capability: str, sql: str) -> str | None:
    """Return a tenant table that the SQL names and the capability, if any, does not reach."""
    lowered = sql.lower()
    for table, word in _tables_beyond(capability):
        if table in lowered and word.search(lowered):
            return table
    return None


@cache
def _tables_beyond(capability: str) -> list[tuple[str, re.Pattern[str]]]:
    reached = {model._meta.db_table for model, _ in capability_policies().get(capability, [])}
    tables = (table.lower() for table in tenant_tables() if table not in reached)
    # A table may be called "order" or "group".
    return [(table, re.compile(rf"\b{re.escape(table)}\b(?!\s+by\b)")) for table in tables]


def _guard_network(event: str, args: tuple[Any, ...]) -> None:
    # A log handler that mails or posts an error must not replace that error with this one.
    if event in NETWORK_CALLS and innermost() and not _called_from(frozenset({"logging"})):
        raise NetworkInUnitOfWork(
            "No HTTP or SMTP call may be made inside a unit of work: it would hold locks while it "
            "waits, and a rollback cannot take it back. Enqueue a job (outbox.jobs.job) instead."
        )


def _called_from(modules: frozenset[str]) -> bool:
    return any(frame.f_globals.get("__name__") in modules for frame, _ in walk_stack(None))
