"""How the policies come to apply to the login in DATABASES, and what to say when they do not."""

from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.catalog import Relation, catalog_of
from tenancy._database.context import MAINTENANCE_ROLE
from tenancy._database.raw import fetch
from tenancy._database.tools import is_whole_database_tool
from tenancy.errors import IsolationNotInForce
from tenancy.workspaces import DEFAULT_WORKSPACE

CAN_SKIP_POLICIES = """
    SELECT rolsuper OR rolbypassrls OR EXISTS (
        SELECT FROM pg_class
        WHERE oid = ANY (%s::oid[]) AND pg_has_role(session_user, relowner, 'MEMBER')
    )
    FROM pg_roles
    WHERE rolname = session_user
"""

MAY_MAINTAIN = f"""
    SELECT rolsuper OR rolbypassrls OR NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = ANY (%s::oid[]) AND relrowsecurity
          AND (relforcerowsecurity OR NOT pg_has_role(pg_roles.oid, relowner, 'USAGE'))
    )
    FROM pg_roles
    WHERE rolname = coalesce(nullif({MAINTENANCE_ROLE}, 'none'), session_user)
"""


def require_isolation(connection: BaseDatabaseWrapper, workspaces: frozenset[str]) -> None:
    """Refuse to enter a tenant's workspace unless the policies apply.

    A project with no tenants has nothing to keep apart, and works with any login.
    """
    if workspaces <= {DEFAULT_WORKSPACE} or not catalog_of(connection).unprotected_tables:
        return
    if is_whole_database_tool():
        return  # A later migration may add the policy. Until then, the guard refuses that table.
    if tables := catalog_of(connection, afresh=True).unprotected_tables:
        raise IsolationNotInForce(why_unprotected(tables))


def why_unprotected(relations: list[Relation]) -> str:
    """Say what is wrong with the first, and how to fix it."""
    first, names = relations[0], ", ".join(map(str, relations[:5]))
    if first.kind == "v" and first.passes_on_policies:
        return f"The view {first} reads tenant data to which the policies do not apply."
    if first.kind == "v":
        return (
            f"The view {first} shows tenant data with its owner's rights, past every policy. On "
            f"PostgreSQL 15 or later, run: ALTER VIEW {first} SET (security_invoker = true)."
        )
    if first.kind == "m":
        return (
            f"The materialized view {first} holds every tenant's rows, and can have no policy. "
            "Read it inside maintenance(), or through a view WITH (security_barrier) that keeps "
            "the rows whose workspace is in tenancy_workspace_ids()."
        )
    if not first.is_tenant_table:
        return (
            f"{first} is a partition, child or parent of a tenant table, whose policies do not "
            "apply to it. Query the tenant table itself, or use maintenance()."
        )
    if not (first.has_row_security and first.calls_for_workspaces):
        return f"Row-level security is off on {names}. Run `manage.py migrate`, or enable it."
    return (
        f"Row-level security does not apply to this login on {names}. Make it the owner of the "
        "database (ALTER DATABASE ... OWNER TO ...), or serve as a login that owns nothing: see "
        "`manage.py tenancy_login`."
    )


def can_skip_policies(connection: BaseDatabaseWrapper) -> bool:
    """Whether the login is a superuser, has BYPASSRLS, or can act as a tenant table's owner."""
    return _ask_about_tenant_tables(connection, CAN_SKIP_POLICIES)


def may_maintain(connection: BaseDatabaseWrapper) -> bool:
    """Whether the role that maintenance would run as skips every policy."""
    return _ask_about_tenant_tables(connection, MAY_MAINTAIN)


def _ask_about_tenant_tables(connection: BaseDatabaseWrapper, sql: str) -> bool:
    tables = [each.oid for each in catalog_of(connection).relations() if each.is_tenant_table]
    return bool(fetch(connection, sql, [tables])[0][0])
