"""System checks that ask the database. `migrate` and `check --database ALIAS` run them."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.core.checks import CheckMessage, Error, Tags, Warning, register
from django.db import connections, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from tenancy.checks import holds_tenant_tables
from tenancy.logins import RESTRICTED_ROLE, inspect_login
from tenancy.policies import CapabilityPolicy, TenantPolicy
from tenancy.registry import rules_of, tenant_tables

POLICIES = """
    SELECT name, relrowsecurity, ARRAY(
        SELECT polname::text FROM pg_policy WHERE polrelid = pg_class.oid AND polpermissive
    )
    FROM unnest(%s::text[]) AS name
    JOIN pg_class ON pg_class.oid = to_regclass(quote_ident(name))
    WHERE relkind <> 'v'
"""

VIEWS_OF_TENANT_DATA = """
    SELECT DISTINCT
        view.relname, coalesce(view.reloptions::text, '') ~ 'security_invoker=(true|on|1|yes)'
    FROM unnest(%s::text[]) AS name
    JOIN pg_depend ON refobjid = to_regclass(quote_ident(name)) AND classid = 'pg_rewrite'::regclass
    JOIN pg_rewrite ON pg_rewrite.oid = objid
    JOIN pg_class AS view ON view.oid = ev_class
"""


@register(Tags.database)
def check_databases(databases: Sequence[str] | None = None, **kwargs: Any) -> list[CheckMessage]:
    problems: list[CheckMessage] = []
    for alias in filter(holds_tenant_tables, databases or ()):
        connection = connections[alias]
        if connection.vendor == "postgresql":
            problems += _server_problems(connection)
            # A pending migration may be the mend, and an error here would block it.
            if not _has_pending_migrations(connection):
                problems += _policy_problems(connection)
                problems += _bypass_problems(connection)
    return problems


def _server_problems(connection: BaseDatabaseWrapper) -> Iterator[CheckMessage]:
    [(backend_pid,)] = _rows(connection, "SELECT pg_backend_pid()", [])
    server = connection.connection.info
    if server.server_version < 140000:
        message = f"Database {connection.alias!r} needs PostgreSQL 14 or later."
        yield Error(message, id="tenancy.E030")

    config = connection.settings_dict
    pooled = backend_pid != server.backend_pid  # A pooler makes up the id that it announces.
    prepares = config["OPTIONS"].get("prepare_threshold") is not None
    if pooled and (prepares or not config.get("DISABLE_SERVER_SIDE_CURSORS")):
        yield Error(
            f"Database {connection.alias!r} is behind a pooler, where server-side cursors and "
            "prepared statements pass from one client to the next.",
            "Set DISABLE_SERVER_SIDE_CURSORS = True, and leave prepare_threshold unset.",
            id="tenancy.E031",
        )


def _policy_problems(connection: BaseDatabaseWrapper) -> Iterator[CheckMessage]:
    for table, enabled, found in _rows(connection, POLICIES, [list(tenant_tables())]):
        model = tenant_tables()[table]
        if not router.allow_migrate_model(connection.alias, model):
            continue
        declared = {policy.name for policy in rules_of(model, TenantPolicy)}
        for policy in rules_of(model, CapabilityPolicy):
            declared.update(policy.policy_names().values())
        if not enabled:
            hint = f"Run makemigrations, or: ALTER TABLE {table} ENABLE ROW LEVEL SECURITY."
            yield Error(f"Row-level security is off on {table}.", hint, model, "tenancy.E032")
        elif differing := sorted(declared.symmetric_difference(found)):
            message = f"The policies on {table} differ from its model's: {', '.join(differing)}."
            hint = "Run makemigrations, or undo the change that was made by hand."
            yield Error(message, hint, model, "tenancy.E033")


def _bypass_problems(connection: BaseDatabaseWrapper) -> Iterator[CheckMessage]:
    login = inspect_login(connection, afresh=True)
    if login.unprotected_tables and login.role != RESTRICTED_ROLE:
        hint = "Until then, a unit of work refuses every workspace but the default one."
        yield Warning(login.complaint, hint, id="tenancy.W034")
    for view, applies_policies in _rows(connection, VIEWS_OF_TENANT_DATA, [list(tenant_tables())]):
        if not applies_policies:
            message = (
                f"The view {view} shows tenant data with its owner's rights, past every policy."
            )
            hint = f"ALTER VIEW {view} SET (security_invoker = true), on PostgreSQL 15 or later."
            yield Error(message, hint, id="tenancy.E035")
        elif view not in tenant_tables():
            message = (
                f"The view {view} shows tenant data, but could be read outside a unit of work."
            )
            hint = "Declare it as a model with managed = False and a TenantPolicy."
            yield Error(message, hint, id="tenancy.E036")


def _has_pending_migrations(connection: BaseDatabaseWrapper) -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _rows(connection: BaseDatabaseWrapper, sql: str, params: list[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())
