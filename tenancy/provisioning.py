"""What the database needs besides tables and policies. Runs with every `migrate`."""

from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy.logins import RESTRICTED_ROLE, inspect_login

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

FUTURE_GRANTS = """
    ALTER DEFAULT PRIVILEGES {verb} SELECT, INSERT, UPDATE, DELETE ON TABLES {to};
    ALTER DEFAULT PRIVILEGES {verb} USAGE, SELECT ON SEQUENCES {to}
"""

# TRUNCATE is left out because policies do not apply to it.
MISSING_GRANTS = """
    SELECT format('GRANT USAGE ON SCHEMA %%I TO %%I', nspname, %(role)s::text)
    FROM pg_namespace
    WHERE pg_has_role(nspowner, 'USAGE')
      AND nspname !~ '^pg_'
      AND NOT has_schema_privilege(%(role)s, oid, 'USAGE')
    UNION ALL
    SELECT format(
        'GRANT %%s ON %%s TO %%I',
        CASE relkind WHEN 'S' THEN 'USAGE, SELECT' ELSE 'SELECT, INSERT, UPDATE, DELETE' END,
        pg_class.oid::regclass,
        %(role)s::text
    )
    FROM pg_class
    JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
      AND NOT relispartition
      AND pg_has_role(relowner, 'USAGE')
      AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT has_table_privilege(%(role)s, pg_class.oid, 'SELECT')
"""


def before_migrating(using: str, **kwargs: Any) -> None:
    """Hosts' migrations need not depend on this app, and may open units of work."""
    connection = connections[using]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(FUNCTIONS)
            cursor.execute(FUTURE_GRANTS.format(verb="GRANT", to=f"TO {RESTRICTED_ROLE}"))
        _grant_rights(connection)


def after_migrating(using: str, **kwargs: Any) -> None:
    connection = connections[using]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # Left in place, they would stop a dump from restoring under another login.
            cursor.execute(FUTURE_GRANTS.format(verb="REVOKE", to=f"FROM {RESTRICTED_ROLE}"))
        _grant_rights(connection)
        inspect_login(connection, afresh=True)


def _grant_rights(connection: BaseDatabaseWrapper) -> None:
    """Let the restricted role read and write what this login owns."""
    with connection.cursor() as cursor:
        cursor.execute(MISSING_GRANTS, {"role": RESTRICTED_ROLE})
        for (grant,) in cursor.fetchall():
            cursor.execute(grant)
