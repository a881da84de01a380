"""Between BEGIN and COMMIT, a change, its event and its job stand or fall together."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest
from django.db import (
    DatabaseError,
    Error,
    IntegrityError,
    OperationalError,
    connection,
    connections,
    transaction,
)
from django.db.utils import ConnectionHandler

from outbox._queue import wakeups
from outbox.events import publish
from outbox.models import OutboxEvent, OutboxJob
from tenancy._database.blocks import Block
from tenancy.errors import TransactionAborted
from tenancy.transaction import OutcomeUnknown, unit_of_work
from tests.factories import OrgFactory
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Note, Reply
from tests.support.basics import everywhere, sql, wait_until

NOTHING, EVERYTHING = (0, 0, 0), (1, 1, 1)
STATEMENTS = [b"BEGIN", b"set_config", b'INTO "lab_note"', b"insert_events", b"insert_jobs"]


@pytest.fixture
def org(commits):
    org = OrgFactory()
    with unit_of_work(org):  # Let the process inspect its login now, not amid the test.
        return org


def change(org, before_step=lambda step: None):
    with unit_of_work(org):
        before_step(0)
        Note.objects.create(org=org)
        before_step(1)
        publish(Poked())
        before_step(2)
        errand.enqueue()
        before_step(3)


def saved():
    return tuple(len(everywhere(model)) for model in (Note, OutboxEvent, OutboxJob))


def test_a_committed_change_has_its_event_and_its_job(org):
    change(org)
    assert saved() == EVERYTHING


@pytest.mark.parametrize("failing_step", range(4))
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: sql("SELECT 1 / 0"), DatabaseError),
        (lambda: connection.connection.close(), (Error, TransactionAborted)),
    ],
    ids=["exception", "SQL error", "connection closed"],
)
def test_a_failure_at_any_step_leaves_nothing(org, failing_step, fault, error):
    with pytest.raises(error):
        change(org, lambda step: step == failing_step and fault())
    assert saved() == NOTHING


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_cut_at_any_statement_leaves_nothing_and_is_a_plain_error(
    cuttable, org, statement, delivered
):
    cuttable.cut(statement, delivered=delivered)
    with pytest.raises(OperationalError):
        change(org)
    assert saved() == NOTHING


@pytest.mark.parametrize(("delivered", "expected"), [(False, NOTHING), (True, EVERYTHING)])
def test_a_cut_at_commit_is_an_unknown_outcome(cuttable, org, delivered, expected):
    cuttable.cut(b"COMMIT", delivered=delivered)
    with pytest.raises(OutcomeUnknown, match="may have been saved"):
        change(org)
    assert saved() == expected


def test_a_failed_wake_up_does_not_fail_the_change(cuttable, org, caplog, monkeypatch):
    monkeypatch.setattr(wakeups, "_sent_at", {})
    cuttable.cut(b"pg_notify", delivered=False)
    change(org)
    connection.close()
    assert saved() == EVERYTHING
    assert "Could not wake the workers" in caplog.text


def test_a_deferred_constraint_at_commit_raises_its_usual_error(org):
    with pytest.raises(IntegrityError):
        change(org, lambda step: step == 3 and Reply.objects.create(org=org, note_id=0))
    assert saved() == NOTHING


def test_a_serialization_failure_at_commit_raises_its_usual_error(org):
    both_have_written = Barrier(2)

    def write_skew():
        try:
            sql("SET default_transaction_isolation = serializable")
            with unit_of_work(org):
                Note.objects.count()
                both_have_written.wait(10)
                Note.objects.create(org=org)
                both_have_written.wait(10)
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(write_skew) for _ in range(2)]
    assert {type(future.exception()) for future in futures} == {type(None), OperationalError}


@pytest.mark.parametrize(
    "swallowed", [lambda: sql("SELECT 1 / 0"), lambda: Note.objects.create(org=None)]
)
def test_a_swallowed_error_never_passes_for_success(org, swallowed):
    def swallow(step):
        with suppress(DatabaseError):
            step == 3 and swallowed()

    with pytest.raises(TransactionAborted, match="Nothing was saved"):
        change(org, swallow)
    assert saved() == NOTHING


def test_an_abandoned_inner_block_never_passes_for_success(org):
    with pytest.raises(TransactionAborted, match="never exited"):
        change(org, lambda step: step == 1 and transaction.atomic().__enter__())
    assert not connection.in_atomic_block
    assert saved() == NOTHING


def test_a_failing_hook_is_not_mistaken_for_a_failed_commit(org):
    with pytest.raises(DatabaseError, match="division by zero"):
        change(org, lambda step: transaction.on_commit(lambda: sql("SELECT 1 / 0")))
    assert saved() == EVERYTHING


def test_a_hook_runs_outside_the_unit_of_work(org):
    other = OrgFactory()
    change(org, lambda step: step == 0 and transaction.on_commit(lambda: change(other)))
    assert saved() == (2, 2, 2)


def test_an_idle_transaction_is_ended_by_the_server(org, settings, cluster):
    settings.TENANCY_IDLE_TIMEOUT = 0.2

    def idle(step):
        pid = connection.connection.info.backend_pid
        with cluster.connect() as admin:
            query = "SELECT FROM pg_stat_activity WHERE pid = %s"
            wait_until(lambda: not admin.execute(query, [pid]).rowcount)

    with pytest.raises(Error):
        change(org, lambda step: step == 2 and idle(step))
    assert saved() == NOTHING


def test_a_block_with_no_workspace_works_on_another_kind_of_database(commits):
    handler = ConnectionHandler(
        {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    )
    connections["lite"], committed = handler["default"], []
    try:
        with Block("lite"):
            transaction.on_commit(lambda: committed.append(True), using="lite")
    finally:
        del connections["lite"]
    assert committed
