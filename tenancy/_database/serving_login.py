"""The SQL that sets up a login that owns nothing, for the web server and the workers."""

from django.core.management import CommandError
from django.db import ProgrammingError
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.sql import Identifier

from tenancy._database.context import MAINTENANCE_SUFFIX
from tenancy._database.provisioning import changes_of_rights, require_owner, roles_of
from tenancy._database.raw import fetch
from tenancy._database.statements import LONGEST_NAME

EXISTING_ROLE = """
    SELECT
        rolsuper OR rolbypassrls OR pg_has_role(oid, 'pg_database_owner', 'MEMBER')
            OR EXISTS (SELECT FROM pg_class WHERE pg_has_role(pg_roles.oid, relowner, 'MEMBER')),
        rolbypassrls AND NOT (rolsuper OR rolcanlogin)
    FROM pg_roles
    WHERE rolname = %s
"""


def set_up_login(connection: BaseDatabaseWrapper, name: str) -> None:
    """Create the login, or bring it up to date. `connection` is the owner's."""
    try:
        fetch(connection, ";\n".join(_statements(connection, name)))
    except ProgrammingError as error:
        raise CommandError(
            f"Nothing was changed: {str(error).splitlines()[0]}. Leave out --apply, and have a "
            "superuser run the SQL that is printed."
        ) from None


def set_up_script(connection: BaseDatabaseWrapper, name: str) -> str:
    """Return the same as SQL, for a superuser to run in this database."""
    return "".join(f"{each};\n" for each in ["BEGIN", *_statements(connection, name), "COMMIT"])


def _statements(connection: BaseDatabaseWrapper, name: str) -> list[str]:
    longest = LONGEST_NAME - len(MAINTENANCE_SUFFIX)
    if not 0 < len(name.encode()) <= longest or not name.isprintable() or name.startswith("pg_"):
        raise CommandError(f"A login's name is 1 to {longest} bytes, and cannot start with pg_.")
    require_owner(connection)
    login, maintainer = roles = roles_of(name)
    [(database_name, schemas)] = fetch(
        connection, "SELECT current_database(), current_schemas(false)::text[]"
    )
    database = Identifier(database_name).as_string()

    # NOINHERIT keeps the maintenance role's rights out of a unit of work.
    statements = [f"CREATE ROLE {login} LOGIN NOINHERIT"]
    for can_skip_policies, _ in fetch(connection, EXISTING_ROLE, [login.name]):
        if can_skip_policies:
            raise CommandError(f"{name} owns tables or skips policies. Choose another name.")
        statements = [f"ALTER ROLE {login} LOGIN NOINHERIT"]

    existing = fetch(connection, EXISTING_ROLE, [maintainer.name])
    if not existing:
        statements.append(f"CREATE ROLE {maintainer} NOLOGIN BYPASSRLS")
    elif not existing[0][1]:
        raise CommandError(f"Another role is called {maintainer.name}. Choose another name.")

    statements += [
        f"GRANT {maintainer} TO {login}",
        f"GRANT CONNECT ON DATABASE {database} TO {login}, {maintainer}",
    ]
    if schemas not in ([], ["public"]):
        path = ", ".join(Identifier(schema).as_string() for schema in schemas)
        statements.append(f"ALTER ROLE {login} IN DATABASE {database} SET search_path = {path}")
    return [*statements, *changes_of_rights(connection, roles)]
