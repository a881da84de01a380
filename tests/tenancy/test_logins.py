"""Whatever kind of login DATABASE_URL holds, tenants are isolated or nothing is served."""

import subprocess
from io import StringIO
from uuid import uuid4

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import ProgrammingError, connection, transaction

from outbox.events import publish
from outbox.models import OutboxEvent
from tenancy.errors import IsolationNotInForce, TenancyError
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.events import Poked
from tests.lab.models import Note
from tests.support.basics import database_problems, everywhere, sql, unguarded_sql
from tests.support.databases import PASSWORD, connected_as, url_of
from tests.support.logins import LOGINS, OWN_TABLES, SET_UP, USE_TABLES, drop_roles, logged_in
from tests.support.queue import drain, only, poke, traces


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
def test_a_login_that_cannot_be_isolated_is_refused_with_the_fix(commits, grants):
    poke("")
    with logged_in(grants):
        with pytest.raises(IsolationNotInForce, match="ALTER DATABASE"), unit_of_work("a"):
            pass
        assert "W034" in database_problems()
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


def test_postgresql_itself_refuses_a_serving_login_with_no_workspace(commits):
    NoteFactory()
    with logged_in([SET_UP]):
        for statement in ("TABLE lab_note", "ALTER TABLE lab_note DISABLE ROW LEVEL SECURITY"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                unguarded_sql(statement)


def test_a_serving_login_can_do_maintenance_and_narrow_it(commits):
    notes = NoteFactory.create_batch(2)
    with logged_in([SET_UP]), maintenance("a backfill"):
        assert Note.objects.update(text="filled") == 2
        with unit_of_work(notes[0].org):
            assert unguarded_sql("SELECT id FROM lab_note") == [(notes[0].pk,)]
        publish(Poked(), workspace=notes[1].org)


def test_publishing_with_no_workspace_leaves_none_open(commits):
    with logged_in([SET_UP]), transaction.atomic():
        publish(Poked())
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            unguarded_sql("TABLE outbox_event")


@pytest.mark.parametrize("kind", LOGINS)
def test_the_deployment_check_asks_for_a_login_that_owns_nothing(commits, kind):
    with logged_in(LOGINS[kind]):
        found = database_problems(include_deployment_checks=True)
    assert ("W037" in found) == (kind not in ("owns nothing", "serving"))


def test_the_printed_set_up_can_be_run_twice_by_a_superuser(commits, cluster):
    login, note = f"Web app-{uuid4().hex}", NoteFactory()
    psql = [cluster.program("psql"), "-qX", "-vON_ERROR_STOP=1", url_of(connection.settings_dict)]
    try:
        for _ in range(2):
            script = call_command("tenancy_login", login, stdout=StringIO())
            subprocess.run(psql, input=script, text=True, check=True)
        sql(f"ALTER ROLE \"{login}\" PASSWORD '{PASSWORD}'")
        with connected_as(USER=login):
            assert everywhere(Note) == [note]
    finally:
        drop_roles(login)


def test_a_set_up_that_is_not_allowed_changes_nothing(commits):
    own_function = "ALTER FUNCTION tenancy_workspace_ids OWNER TO {login}"
    with logged_in([*LOGINS["owns everything"], own_function]) as owner:
        with pytest.raises(CommandError, match="have a superuser run"):
            call_command("tenancy_login", "web", "--apply")
        for name, complaint in [(owner, "owns tables"), ("x" * 60, "1 to 51 bytes")]:
            with pytest.raises(CommandError, match=complaint):
                call_command("tenancy_login", name)
    assert sql("SELECT FROM pg_roles WHERE rolname LIKE 'web%'") == []


def test_migrate_gives_a_serving_login_new_tables_and_refuses_to_run_as_it(commits):
    owner = connection.settings_dict["USER"]
    with logged_in([SET_UP]):
        with connected_as(USER=owner):
            sql("CREATE TABLE brand_new (id serial)")
        try:
            with pytest.raises(ProgrammingError) as refusal:
                sql("TABLE brand_new")
            assert "manage.py migrate" in refusal.value.__notes__[0]
            with pytest.raises(CommandError, match=f"login {owner}"):
                call_command("migrate", verbosity=0)
            with connected_as(USER=owner):
                call_command("migrate", verbosity=0)
            assert sql("INSERT INTO brand_new DEFAULT VALUES RETURNING id") == [(1,)]
        finally:
            with connected_as(USER=owner):
                sql("DROP TABLE brand_new")
