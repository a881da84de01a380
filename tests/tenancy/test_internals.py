"""Each private part of Django and psycopg that tenancy uses still behaves as it relies on."""

import psycopg
import pytest
from django.db import connection, connections, transaction
from django.db.backends.postgresql.base import DatabaseWrapper
from psycopg.pq import TransactionStatus

from tenancy._database import internals
from tenancy.errors import NoUnitOfWork
from tests.support.basics import sql
from tests.support.databases import connected_as


def test_open_blocks_are_listed_and_any_exit_ends_the_newest(commits):
    outer, inner = transaction.atomic(), transaction.atomic()
    with outer:
        inner.__enter__()
        assert internals.open_blocks(connection) == [outer, inner]
        internals.exit_newest_block(outer, None, None, None)
        assert internals.open_blocks(connection) == [outer]


def test_a_test_cases_blocks_are_marked(db):
    with transaction.atomic():
        assert internals.is_from_test_case(internals.open_blocks(connection)[0])
        assert not internals.is_from_test_case(internals.open_blocks(connection)[-1])


def test_commit_hooks_are_listed_with_their_savepoints(commits):
    with transaction.atomic():
        transaction.on_commit(list, robust=True)
        assert internals.commit_hooks(connection) == [(set(), list, True)]


@pytest.mark.parametrize("debug", [False, True])
def test_a_streamed_query_reaches_the_guard(db, settings, debug):
    settings.DEBUG = debug
    with connection.cursor() as cursor:
        assert list(cursor.stream("SELECT 1")) == [(1,)]
        with pytest.raises(NoUnitOfWork):
            cursor.stream("TABLE lab_note")


def test_a_forgotten_connection_starts_afresh(commits):
    transaction.atomic().__enter__()
    raw = connection.connection
    internals.forget_connection(connections["default"])
    raw.close()
    assert sql("SELECT 1") == [(1,)]
    assert (connection.get_autocommit(), connection.in_atomic_block) == (True, False)


def test_pools_are_kept_in_one_place(commits):
    other = DatabaseWrapper(
        connection.settings_dict | {"OPTIONS": {"pool": True}, "CONN_MAX_AGE": 0}, "pooled"
    )
    first = other.pool
    internals.forget_pools()
    assert other.pool is not first
    other.close_pool()


def test_psycopg_can_be_forbidden_to_commit(commits):
    connection.ensure_connection()
    internals.forbid_commit(connection.connection)
    with pytest.raises(psycopg.ProgrammingError, match="forbidden"):
        connection.connection.commit()
    internals.allow_commit(connection.connection)
    connection.connection.commit()


def test_a_script_begins_its_own_transaction_at_the_chosen_isolation_level(commits):
    with connected_as(OPTIONS={"isolation_level": psycopg.IsolationLevel.SERIALIZABLE}):
        with transaction.atomic():
            raw = connection.connection
            script = internals.begin_statement(raw) + b"; SHOW transaction_isolation"
            assert internals.send(raw, script)[-1].get_value(0, 0) == b"serializable"
            assert raw.pgconn.transaction_status == TransactionStatus.INTRANS
        with pytest.raises(psycopg.errors.DivisionByZero):
            internals.send(raw, b"SELECT 1; SELECT 1 / 0")
