"""Whatever kind of login DATABASE_URL holds, tenants are isolated or nothing is served."""

from contextlib import contextmanager
from uuid import uuid4

import pytest
from django.core.checks import run_checks
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from outbox.events import publish
from outbox.models import OutboxEvent
from tenancy.errors import IsolationNotInForce, TenancyError
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.events import Poked
from tests.lab.models import Note
from tests.support.basics import sql
from tests.support.databases import PASSWORD, connected_as
from tests.support.queue import drain, only, poke, traces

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
LOGINS = {
    "superuser": ["ALTER ROLE {login} SUPERUSER"],
    "bypassrls": ["ALTER ROLE {login} BYPASSRLS", OWN_DATABASE, USE_TABLES],
    "owns everything": [OWN_DATABASE, OWN_TABLES],
    "owns nothing": [USE_TABLES],
}


@contextmanager
def logged_in(grants):
    login, database = f"login_{uuid4().hex}", connection.settings_dict["NAME"]
    sql(f"CREATE ROLE {login} LOGIN PASSWORD '{PASSWORD}'")
    try:
        for grant in grants:
            sql(grant.format(login=login, database=database))
        with connected_as(USER=login):
            yield
    finally:
        sql(f"REASSIGN OWNED BY {login} TO CURRENT_USER; DROP OWNED BY {login}; DROP ROLE {login}")


@pytest.mark.parametrize("kind", LOGINS)
def test_every_kind_of_login_is_isolated_and_can_work_the_queue(commits, kind):
    ours, _ = NoteFactory(), NoteFactory()
    with logged_in(LOGINS[kind]):
        with unit_of_work(ours.org):
            assert list(Note.objects.all()) == [ours]
        with transaction.atomic():
            publish(Poked(number=7))
        poke("")
        drain()
    assert traces() == [0, 7]


@pytest.mark.parametrize("grants", [[OWN_TABLES], ["ALTER ROLE {login} BYPASSRLS", USE_TABLES]])
def test_a_login_that_cannot_be_isolated_is_refused_with_the_mend(commits, grants):
    poke("")
    with logged_in(grants):
        with pytest.raises(IsolationNotInForce, match="ALTER DATABASE"), unit_of_work("a"):
            pass
        assert "tenancy.W034" in [problem.id for problem in run_checks(databases=["default"])]
        with pytest.raises(CommandError, match="ALTER DATABASE"):
            call_command("drain_outbox", "--once")
    event = only(OutboxEvent)
    assert (event.state, event.attempts, event.worker_id) == ("ready", 0, None)


def test_a_project_without_tenants_works_with_such_a_login(commits):
    with logged_in([OWN_TABLES]):
        with transaction.atomic():
            publish(Poked())
        drain()
    assert traces() == [0]


def test_maintenance_refuses_a_login_that_would_see_nothing(commits):
    with logged_in([USE_TABLES]), pytest.raises(TenancyError, match="owns the tables"):
        with maintenance("a backfill"):
            pass
