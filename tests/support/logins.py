"""The kinds of login that DATABASE_URL may hold."""

from contextlib import contextmanager
from io import StringIO
from uuid import uuid4

from django.core.management import call_command
from django.db import connection

from tests.support.basics import sql, unguarded_sql
from tests.support.databases import PASSWORD, connected_as

OWN_DATABASE = "ALTER DATABASE {database} OWNER TO {login}"
OWN_TABLES = """
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
            EXECUTE format('ALTER TABLE %I OWNER TO {login}', name);
        END LOOP;
    END $$
"""
USE_TABLES = """
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {login};
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {login}
"""
SET_UP = "manage.py tenancy_login"
LOGINS = {
    "superuser": ["ALTER ROLE {login} SUPERUSER"],
    "bypassrls": ["ALTER ROLE {login} BYPASSRLS", OWN_DATABASE, USE_TABLES],
    "owns everything": [OWN_DATABASE, OWN_TABLES],
    "owns nothing": [USE_TABLES],
    "serving": [SET_UP],
}


@contextmanager
def logged_in(grants):
    login, database = f"login_{uuid4().hex}", connection.settings_dict["NAME"]
    sql(f"CREATE ROLE {login} LOGIN PASSWORD '{PASSWORD}'")
    try:
        for grant in grants:
            if grant == SET_UP:
                call_command("tenancy_login", login, "--apply", stdout=StringIO())
            else:
                unguarded_sql(grant.format(login=login, database=database))
        with connected_as(USER=login):
            yield login
    finally:
        drop_roles(login)


def drop_roles(prefix):
    for (role,) in sql("SELECT rolname FROM pg_roles WHERE starts_with(rolname, %s)", [prefix]):
        sql(f'REASSIGN OWNED BY "{role}" TO CURRENT_USER; DROP OWNED BY "{role}"')
        sql(f'DROP ROLE "{role}"')
