"""System checks that ask the database. `migrate` and `check --database ALIAS` run them."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.core.checks import CheckMessage, Error, Info, Tags, Warning, register
from django.db import OperationalError, connections, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from tenancy._database.catalog import Catalog, catalog_of
from tenancy._database.logins import can_skip_policies, why_unprotected
from tenancy._database.raw import fetch
from tenancy._registry import rules_of
from tenancy.checks.settings import holds_tenant_tables
from tenancy.policies import CapabilityPolicy, TenantPolicy

POLICIES = "SELECT polrelid, array_agg(polname::text) FROM pg_policy WHERE polpermissive GROUP BY 1"


@register(Tags.database)
def check_databases(databases: Sequence[str] | None = None, **kwargs: Any) -> list[CheckMessage]:
    problems: list[CheckMessage] = []
    for alias in filter(holds_tenant_tables, databases or ()):
        connection = connections[alias]
        if connection.vendor == "postgresql":
            problems += _server_problems(connection)
            # A pending migration may be the fix, and an error here would block it.
            if not has_pending_migrations(connection):
                catalog = catalog_of(connection, afresh=True)
                problems += _policy_problems(connection, catalog)
                problems += _bypass_problems(catalog)
    return problems


@register(Tags.security, deploy=True)
def check_login(databases: Sequence[str] | None = None, **kwargs: Any) -> list[CheckMessage]:
    problems: list[CheckMessage] = []
    for alias in filter(holds_tenant_tables, connections if databases is None else databases):
        if connections[alias].vendor == "postgresql":
            problems += _login_problems(connections[alias])
    return problems


def _login_problems(connection: BaseDatabaseWrapper) -> Iterator[CheckMessage]:
    try:
        can_skip = can_skip_policies(connection)
    except OperationalError:
        message = f"Database {connection.alias!r} did not answer, so its login was not checked."
        yield Info(message, id="tenancy.I038")
        return
    if can_skip:
        yield Warning(
            f"The login of database {connection.alias!r} can skip row-level security. Outside a "
            "unit of work, only a guard in Django's cursor keeps it from every tenant's rows.",
            "Keep it for `migrate`, and serve as a login that owns nothing. `manage.py "
            "tenancy_login NAME` sets one up.",
            id="tenancy.W037",
        )


def _server_problems(connection: BaseDatabaseWrapper) -> Iterator[CheckMessage]:
    [(backend_pid,)] = fetch(connection, "SELECT pg_backend_pid()")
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


def _policy_problems(connection: BaseDatabaseWrapper, catalog: Catalog) -> Iterator[CheckMessage]:
    policies = dict(fetch(connection, POLICIES))
    for table in catalog.relations():
        model = table.model
        if not (model and table.is_tenant_table):
            continue
        if not router.allow_migrate_model(connection.alias, model):
            continue
        declared = {policy.name for policy in rules_of(model, TenantPolicy)}
        for policy in rules_of(model, CapabilityPolicy):
            declared.update(policy.policy_names().values())
        if not table.has_row_security:
            name = connection.ops.quote_name(model._meta.db_table)
            hint = f"Run makemigrations, or: ALTER TABLE {name} ENABLE ROW LEVEL SECURITY."
            yield Error(f"Row-level security is off on {table}.", hint, model, "tenancy.E032")
        elif differing := sorted(declared.symmetric_difference(policies.get(table.oid, []))):
            message = f"The policies on {table} differ from its model's: {', '.join(differing)}."
            hint = "Run makemigrations, or undo the change that was made by hand."
            yield Error(message, hint, model, "tenancy.E033")


def _bypass_problems(catalog: Catalog) -> Iterator[CheckMessage]:
    if tables := [each for each in catalog.unprotected_tables if not each.policies_bind_role]:
        hint = "Until then, a unit of work refuses every workspace but the default one."
        yield Warning(why_unprotected(tables), hint, id="tenancy.W034")
    for view in sorted(catalog.relations(), key=str):
        if view.kind == "v" and view.skips_policies:
            hint = "Until then, only maintenance() can read it."
            yield Warning(why_unprotected([view]), hint, view.model, id="tenancy.W035")


def has_pending_migrations(connection: BaseDatabaseWrapper) -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
