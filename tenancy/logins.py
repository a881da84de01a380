"""How policies come to apply to the login in DATABASES, which is often exempt from them.

Superusers, logins with BYPASSRLS and table owners all skip row-level security. Any of them that
owns the database can act as the built-in role `pg_database_owner`, which skips nothing.
"""

from typing import NamedTuple

from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy.errors import IsolationNotInForce
from tenancy.registry import tenant_tables
from tenancy.workspaces import DEFAULT_WORKSPACE

RESTRICTED_ROLE = "pg_database_owner"

DROP_ROLE = """
    SELECT set_config(
        'role',
        CASE WHEN pg_has_role(session_user, %(role)s, 'MEMBER') THEN %(role)s ELSE 'none' END,
        true
    )
"""

ANY_PROTECTED = """
    SELECT bool_or(row_security_active(to_regclass(quote_ident(name))))
    FROM unnest(%s::text[]) AS name
"""

UNPROTECTED_TABLES = """
    SELECT name
    FROM unnest(%s::text[]) AS name
    JOIN pg_class ON pg_class.oid = to_regclass(quote_ident(name))
    WHERE relkind <> 'v' AND NOT row_security_active(pg_class.oid)
    ORDER BY name
"""


class Login(NamedTuple):
    role: str  # What a unit of work runs as.
    unprotected_tables: list[str]  # Where the policies fail to apply even then.
    exempt: bool  # Whether it skips them all when it runs as itself.

    @property
    def complaint(self) -> str:
        tables = ", ".join(self.unprotected_tables[:5])
        if self.role == RESTRICTED_ROLE:
            return f"Row-level security is off on {tables}. Run `manage.py migrate`, or enable it."
        return (
            f"Row-level security does not apply to this login on {tables}. Make it the owner of "
            "the database (ALTER DATABASE ... OWNER TO ...), or use a login that owns no table "
            "and lacks BYPASSRLS."
        )


_logins: dict[tuple[str, ...], Login] = {}


def inspect_login(connection: BaseDatabaseWrapper, *, afresh: bool = False) -> Login:
    """Return what the connection's login must do to be isolated. Asks once a process."""
    identity = tuple(connection.settings_dict[key] for key in ("HOST", "PORT", "NAME", "USER"))
    if afresh or identity not in _logins:
        _logins[identity] = _ask(connection)
    return _logins[identity]


def require_isolation(connection: BaseDatabaseWrapper, workspaces: frozenset[str]) -> None:
    """Refuse to enter a tenant's workspace unless the policies apply.

    A project with no tenants has nothing to keep apart, and works with any login.
    """
    if inspect_login(connection).unprotected_tables and workspaces - {DEFAULT_WORKSPACE}:
        login = inspect_login(connection, afresh=True)
        if login.unprotected_tables:
            raise IsolationNotInForce(login.complaint)


def _ask(connection: BaseDatabaseWrapper) -> Login:
    with transaction.atomic(connection.alias), connection.cursor() as cursor:
        cursor.execute("SET LOCAL ROLE NONE")
        cursor.execute(ANY_PROTECTED, [list(tenant_tables())])
        (protected,) = cursor.fetchone()
        cursor.execute(DROP_ROLE, {"role": RESTRICTED_ROLE})
        (role,) = cursor.fetchone()
        cursor.execute(UNPROTECTED_TABLES, [list(tenant_tables())])
        tables = [name for (name,) in cursor.fetchall()]
        transaction.set_rollback(True, connection.alias)
    return Login(role, tables, exempt=not protected)
