"""What the database needs besides tables and policies: a function, and rights for each role.

It runs with every `migrate`. A role that serves tenants is given no rights on a relation to which
the policies cannot apply, so PostgreSQL itself refuses it a partition or a materialized view.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.core.management import CommandError
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.sql import Identifier

from tenancy._database.catalog import catalog_of
from tenancy._database.context import MAINTENANCE_SUFFIX, RESTRICTED_ROLE
from tenancy._database.raw import fetch

# A setting that was local to an earlier transaction reads as '', not as NULL.
FUNCTIONS = """
    CREATE OR REPLACE FUNCTION tenancy_workspace_ids() RETURNS text[]
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
    DECLARE
        ids text := current_setting('app.workspace_ids', true);
    BEGIN
        IF ids IS NULL OR ids = '' THEN
            RAISE EXCEPTION 'tenant data was read outside a unit of work'
            USING ERRCODE = 'insufficient_privilege', HINT = 'Use unit_of_work(workspace).';
        END IF;
        RETURN ids::text[];
    END
    $$
"""

OTHER_OWNER = """
    SELECT pg_get_userbyid(proowner) FROM pg_proc
    WHERE oid = to_regproc('tenancy_workspace_ids') AND NOT pg_has_role(proowner, 'USAGE')
"""

# `tenancy_login` lets a login's maintenance role connect, which marks it as this database's.
SERVING_LOGINS = f"""
    SELECT DISTINCT login.rolname
    FROM pg_database, aclexplode(datacl) AS granted
    JOIN pg_roles AS maintainer ON maintainer.oid = granted.grantee
    JOIN pg_roles AS login ON maintainer.rolname = login.rolname || '{MAINTENANCE_SUFFIX}'
    WHERE datname = current_database() AND maintainer.rolbypassrls
"""

# TRUNCATE is left out because policies do not apply to it.
TABLE_RIGHTS = "SELECT, INSERT, UPDATE, DELETE"
SEQUENCE_RIGHTS = "USAGE, SELECT"

FUTURE_GRANTS = f"""
    ALTER DEFAULT PRIVILEGES {{verb}} {TABLE_RIGHTS} ON TABLES {{whom}};
    ALTER DEFAULT PRIVILEGES {{verb}} {SEQUENCE_RIGHTS} ON SEQUENCES {{whom}}
"""

# What this login owns, and who can use each already. '' stands for everyone.
OWNED = """
    WITH owned AS (
        SELECT oid, 'SCHEMA' AS kind, quote_ident(nspname) AS name, nspacl AS acl
        FROM pg_namespace
        WHERE pg_has_role(nspowner, 'USAGE') AND nspname !~ '^pg_'
        UNION ALL
        SELECT
            pg_class.oid,
            CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END,
            quote_ident(nspname) || '.' || quote_ident(relname),
            relacl
        FROM pg_class
        JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND pg_has_role(relowner, 'USAGE')
          AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    )
    SELECT oid, kind, name, ARRAY(
        SELECT coalesce(rolname::text, '')
        FROM aclexplode(acl) LEFT JOIN pg_roles ON pg_roles.oid = grantee
        WHERE privilege_type = CASE kind WHEN 'TABLE' THEN 'SELECT' ELSE 'USAGE' END
    )
    FROM owned
    ORDER BY name
"""
RIGHTS = {"SCHEMA": "USAGE", "SEQUENCE": SEQUENCE_RIGHTS, "TABLE": TABLE_RIGHTS}


class Role(NamedTuple):
    name: str
    serves_tenants: bool

    def __str__(self) -> str:
        return Identifier(self.name).as_string()


def roles_of(login: str) -> list[Role]:
    """Return a login that owns nothing, and the role as which it does maintenance."""
    return [Role(login, serves_tenants=True), Role(login + MAINTENANCE_SUFFIX, False)]


def before_migrating(using: str, **kwargs: Any) -> None:
    """Hosts' migrations need not depend on this app, and may open units of work."""
    connection = connections[using]
    if connection.vendor == "postgresql":
        require_owner(connection)
        whom = f"TO {', '.join(map(str, _roles(connection)))}"
        fetch(connection, FUNCTIONS)
        fetch(connection, FUTURE_GRANTS.format(verb="GRANT", whom=whom))
        update_rights(connection)


def after_migrating(using: str, **kwargs: Any) -> None:
    connection = connections[using]
    if connection.vendor == "postgresql":
        # Left in place, they would cover new partitions, and stop a dump from restoring elsewhere.
        whom = f"FROM {', '.join(map(str, _roles(connection)))}"
        fetch(connection, FUTURE_GRANTS.format(verb="REVOKE", whom=whom))
        update_rights(connection)


def require_owner(connection: BaseDatabaseWrapper) -> None:
    for (owner,) in fetch(connection, OTHER_OWNER):
        raise CommandError(
            f"Database {connection.alias!r} was migrated by the login {owner}, which owns its "
            "tables. Run this command as that login."
        )


def update_rights(connection: BaseDatabaseWrapper) -> None:
    for statement in changes_of_rights(connection, _roles(connection)):
        fetch(connection, statement)


def changes_of_rights(connection: BaseDatabaseWrapper, roles: list[Role]) -> Iterator[str]:
    """Yield the SQL that lets each role use what this login owns, as far as that is safe."""
    relations = catalog_of(connection, afresh=True).relations()
    unsafe = {relation.oid for relation in relations if relation.skips_policies}
    owned = fetch(connection, OWNED)
    for role in roles:
        changes = defaultdict(list)
        for oid, kind, name, users in owned:
            if role.serves_tenants and kind == "TABLE" and oid in unsafe:
                if role.name in users:
                    changes["REVOKE ALL ON TABLE", "FROM"].append(name)
            elif role.name not in users and "" not in users:
                changes[f"GRANT {RIGHTS[kind]} ON {kind}", "TO"].append(name)
        for (change, preposition), names in sorted(changes.items()):
            listed = ",\n    ".join(names)
            yield f"{change}\n    {listed}\n{preposition} {role}"


def serving_logins(connection: BaseDatabaseWrapper) -> list[str]:
    return [login for (login,) in fetch(connection, SERVING_LOGINS)]


def _roles(connection: BaseDatabaseWrapper) -> list[Role]:
    serving = [role for login in serving_logins(connection) for role in roles_of(login)]
    return [Role(RESTRICTED_ROLE, serves_tenants=True), *serving]
