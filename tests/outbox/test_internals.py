"""Each private part of Django and psycopg that the worker uses still behaves as it relies on."""

import pytest
from django.db import connection

from outbox._worker.connections.own import own_connection
from outbox._worker.connections.watcher import watcher_of
from tests.support.basics import sql, unguarded_sql

pytestmark = pytest.mark.usefixtures("commits")


def copy_out():
    with connection.cursor() as cursor, cursor.copy("COPY lab_org TO STDOUT") as copy:
        list(copy)


@pytest.mark.parametrize(
    "use", [lambda: sql("SELECT 1"), lambda: unguarded_sql("SELECT 1"), copy_out]
)
def test_every_exchange_with_the_server_is_counted(use):
    with own_connection("default"):
        use()
        watcher = watcher_of(connection.connection)
        before = watcher.exchanges
        use()
        assert watcher.exchanges > before


def test_a_statement_that_waits_calls_back_in_its_own_thread():
    waits = []
    with own_connection("default", lambda raw, waited: waits.append(waited)):
        sql("SELECT pg_sleep(0.5)")
    assert len(waits) >= 2
    assert waits == sorted(waits)


@pytest.mark.parametrize(
    ("statement", "outlasts"),
    [
        ("set search_path = public", True),
        ("SELECT 1; /* tuning */ SET SESSION work_mem = '5MB'", True),
        ("SELECT pg_try_advisory_lock_shared(1)", True),
        ("SELECT 1 INTO TEMP scratch", True),
        ("LISTEN news", True),
        ("UPDATE lab_org\nSET name = 'x'", False),
        ("SELECT pg_advisory_xact_lock(1)", False),
        ("SET LOCAL work_mem = '5MB'", False),
    ],
)
def test_session_state_is_noticed(statement, outlasts):
    with own_connection("default"):
        connection.ensure_connection()
        watcher = watcher_of(connection.connection)
        watcher.has_session_state = False
        unguarded_sql(statement)
        assert watcher.has_session_state == outlasts
