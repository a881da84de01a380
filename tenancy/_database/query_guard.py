"""Refuse SQL that would reach tenant data past the policies, or with no workspace in force.

Under a login that owns nothing, PostgreSQL refuses it too. The guard is what says why, and what
stops a superuser or the tables' owner outside a unit of work.
"""

from collections.abc import Callable
from typing import Any

from django.db import ProgrammingError
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database import blocks
from tenancy._database.catalog import Relation, catalog_of, forget_catalogs
from tenancy._database.context import Context
from tenancy._database.logins import why_unprotected
from tenancy._database.statements import Statement, read_statement
from tenancy._database.tools import is_whole_database_tool
from tenancy._registry import capability_policies
from tenancy.errors import IsolationNotInForce, NoUnitOfWork, TenancyError
from tenancy.workspaces import DEFAULT_WORKSPACE

ONLY_DEFAULT = frozenset([DEFAULT_WORKSPACE])
UNDEFINED_TABLE = "42P01"


def guard_connection(connection: BaseDatabaseWrapper) -> None:
    if _guard_query not in connection.execute_wrappers:
        # First, because `execute_wrapper()` removes the last one when its block ends.
        connection.execute_wrappers.insert(0, _guard_query)


def admit(sql: Any, connection: BaseDatabaseWrapper) -> Statement:
    """Raise if the SQL may not run here and now."""
    statement = read_statement(sql if isinstance(sql, str) else _as_text(sql, connection))
    if statement.only_ends_savepoint:
        return statement  # A block is ending, which nothing may interrupt.
    context = blocks.context_of(connection)
    if context:
        blocks.require_transaction(connection)
        if context.maintenance:
            return statement
        if statement.leaves_context:
            raise TenancyError(
                "This SQL would commit, roll back or change the role, and so leave the unit of "
                "work early. Run it outside one."
            )
        if statement.keeps_rows:
            raise TenancyError(
                "This SQL would leave rows on the connection, where the next tenant could read "
                "them. Create a temporary table ON COMMIT DROP, and a cursor without WITH HOLD."
            )
    elif statement.changes_schema and is_whole_database_tool():
        return statement  # Spares a migration from reading the catalog after each step.
    if statement.words:
        _check_names(statement, context, connection)
    return statement


def _guard_query(
    execute: Callable[..., Any], sql: Any, params: Any, many: bool, call: dict[str, Any]
) -> Any:
    connection = call["connection"]
    statement = admit(sql, connection)
    try:
        result = execute(sql, params, many, call)
    except ProgrammingError as error:
        if blocks.sqlstate(error) == UNDEFINED_TABLE:
            forget_catalogs()  # It may be about to be created.
        elif str(error).startswith("permission denied for"):
            error.add_note("If it is newer than the last `manage.py migrate`, run that again.")
        raise
    if statement.changes_schema:
        forget_catalogs()
    if statement.rolls_back_to_savepoint:
        blocks.enter_again(connection)
    return result


def _check_names(
    statement: Statement, context: Context | None, connection: BaseDatabaseWrapper
) -> None:
    relations = catalog_of(connection, statement.words).named_in(statement)
    if context is None:
        if relations and not is_whole_database_tool():
            raise NoUnitOfWork(
                f"{min(map(str, relations))} holds tenant data, and no unit of work is open on "
                f"database {connection.alias!r}. Run the query inside `with "
                "unit_of_work(workspace):`, and evaluate lazy querysets there too."
            )
        return
    if any(_would_leak(relation, context) for relation in relations):
        # It may have been put right a moment ago.
        relations = catalog_of(connection, afresh=True).named_in(statement)
    for relation in relations:
        if _would_leak(relation, context):
            raise IsolationNotInForce(why_unprotected([relation]))
        _require_reach(relation, context)


def _would_leak(relation: Relation, context: Context) -> bool:
    """A project with no tenants has nothing to keep apart, and works with any login."""
    if relation.is_protected:
        return False
    return not (context.workspaces <= ONLY_DEFAULT and _allows_default_workspace(relation))


def _require_reach(relation: Relation, context: Context) -> None:
    """PostgreSQL would show no rows, which would pass for an answer."""
    if context.capability:
        if relation.model not in dict(capability_policies()[context.capability]):
            raise NoUnitOfWork(
                f"Capability {context.capability!r} does not reach {relation}. Query it in a unit "
                "of work, or give its model a CapabilityPolicy."
            )
    elif context.workspaces == ONLY_DEFAULT and not _allows_default_workspace(relation):
        raise NoUnitOfWork(
            f"{relation} holds tenants' rows, but only the default workspace is open. An event or "
            "a job belongs to it when it is written under plain transaction.atomic(). Write it "
            "inside unit_of_work(workspace) instead. If some of the table's rows do belong to no "
            "tenant, set allows_default_workspace = True on its model."
        )


def _allows_default_workspace(relation: Relation) -> bool:
    return getattr(relation.model, "allows_default_workspace", False)


def _as_text(sql: Any, connection: BaseDatabaseWrapper) -> str:
    return sql.decode() if isinstance(sql, bytes) else str(sql.as_string(connection.connection))
