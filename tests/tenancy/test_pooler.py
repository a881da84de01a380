"""Through PgBouncer in transaction mode."""

import psycopg
import pytest
import requests
from django.db import DatabaseError, connection

from outbox.models import OutboxJob, Worker
from tenancy.errors import NoUnitOfWork
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.models import ROUTE_NOTE, Note
from tests.support.api import token_for
from tests.support.basics import database_problems, sql, wait_until
from tests.support.databases import connected_as, url_of
from tests.support.pgbouncer import pgbouncer
from tests.support.queue import all_processed, drain, poke, send_errand, traces

SESSION = """
    SELECT pg_backend_pid(), current_user, coalesce(current_setting('app.workspace_ids', true), ''),
        coalesce(current_setting('app.capability', true), ''),
        coalesce(current_setting('app.subject', true), ''),
        ARRAY(SELECT name || '=' || setting FROM pg_settings WHERE source = 'session' ORDER BY 1),
        ARRAY(SELECT statement FROM pg_prepared_statements)
"""


@pytest.fixture
def direct_url(commits):
    """Everything now shares one server connection. The value is the way round it."""
    direct = dict(connection.settings_dict)
    with pgbouncer(direct, pool_size=1) as port, connected_as(PORT=port):
        yield url_of(direct)


@pytest.fixture
def bystander(direct_url):
    with psycopg.connect(url_of(connection.settings_dict), autocommit=True) as other:
        other.prepare_threshold = None
        yield lambda: other.execute(SESSION).fetchone()


def test_nothing_survives_a_transaction_however_it_ends(bystander):
    a, b = NoteFactory(), NoteFactory()
    clean = bystander()
    assert clean[:5] == (sql("SELECT pg_backend_pid()")[0][0], "forge", "", "", "")

    with pytest.raises(DatabaseError), unit_of_work(a.org):
        sql("SELECT 1 / 0")
    assert bystander() == clean
    with unit_of_work(b.org):
        assert list(Note.objects.all()) == [b]
    assert bystander() == clean
    with pytest.raises(NoUnitOfWork):
        Note.objects.count()

    for context in (ROUTE_NOTE(a.text), maintenance("a test")):
        with context:
            assert a in Note.objects.all()
        assert bystander() == clean


def test_the_worker_leaves_nothing_behind(bystander):
    clean = bystander()
    poke("", "fail", workspace="a")
    poke("", workspace="b")
    send_errand()
    drain()
    assert (traces(), traces("job")) == ([0, 0], [0])
    assert bystander() == clean


def test_the_web_app_and_the_worker_run_through_it(direct_url, team, receiver, smtp, processes):
    site = processes.web()
    worker = processes.worker(OUTBOX_LEASE=6).ready()
    with requests.Session() as session:
        session.trust_env = False
        for user, path, body in [
            (
                team.owner,
                f"{team.repo_path}/hooks",
                {"config": {"url": receiver.url}, "events": ["*"]},
            ),
            (team.member, team.comments_path, {"body": "Through the pooler"}),
        ]:
            headers = {"Authorization": f"token {token_for(user)}"}
            assert (
                session.post(f"{site}/api/v3{path}", json=body, headers=headers).status_code == 201
            )
    wait_until(lambda: receiver.news and smtp.envelopes and all_processed(OutboxJob))
    wait_until(Worker.objects.filter(listening=False).exists)
    assert "Wake-ups are degraded" in worker.log


def test_a_direct_listen_url_restores_wake_ups(direct_url, processes):
    processes.worker(OUTBOX_LISTEN_URLS={"default": direct_url})
    wait_until(Worker.objects.filter(listening=True).exists)


def test_a_listen_url_that_is_itself_pooled_is_found_out(direct_url, processes):
    processes.worker(OUTBOX_LISTEN_URLS={"default": url_of(connection.settings_dict)})
    wait_until(Worker.objects.filter(listening=False).exists)
    poke("")
    wait_until(all_processed)


@pytest.mark.parametrize(
    "leaky", [{"DISABLE_SERVER_SIDE_CURSORS": False}, {"OPTIONS": {"prepare_threshold": 50}}]
)
def test_a_check_catches_settings_that_leak_through_it(direct_url, leaky):
    assert database_problems() == []
    with connected_as(**leaky):
        assert database_problems() == ["E031"]
