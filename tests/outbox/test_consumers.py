"""What a consumer can count on: its order, its transaction and its workspace."""

from contextlib import suppress

import pytest
from django.core.mail import send_mail
from django.db import DatabaseError, connection, transaction
from django.utils import translation

from outbox._queue import registry
from outbox.consumers import batch_consumer, consumer
from outbox.events import Event, publish
from outbox.models import OutboxEvent, OutboxJob
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Note, Trace
from tests.support.basics import everywhere, sql, unguarded_sql
from tests.support.queue import (
    all_processed,
    drain,
    leave_trace,
    only,
    poke,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


def test_consumers_run_in_order_and_each_once():
    @batch_consumer(Poked, name="test.second")
    def second(events):
        for event in events:
            assert Trace.objects.filter(by="consumer", number=event.payload.number).count() == 1
            leave_trace(event, "second")

    poke("", "", "")
    drain()
    drain()
    assert traces() == traces("second") == [0, 1, 2]
    assert {tuple(event.done) for event in everywhere(OutboxEvent)} == {
        ("lab.trace", "test.second")
    }


def test_an_event_that_nobody_consumes_is_processed():
    class Unheard(Event, type="test.unheard"):
        pass

    with unit_of_work("a"):
        publish(Unheard())
    drain()
    assert all_processed()


def test_a_job_that_a_consumer_enqueues_runs_in_the_same_drain_and_names_its_cause():
    consumer(Poked, name="test.enqueue")(lambda event: errand.enqueue(number=5))
    [event_id] = poke("")
    drain()
    assert (traces("job"), only(OutboxJob).event_id) == ([5], event_id)


def test_each_consumer_sees_only_its_own_workspace_even_after_a_nested_rollback():
    registry.consumers.pop("lab.trace")
    notes, _ = NoteFactory.create_batch(3), NoteFactory()
    seen = {}

    @consumer(Poked, name="test.look")
    def look(event):
        with suppress(DatabaseError), transaction.atomic():
            sql("SELECT 1 / 0")
        seen[event.workspace] = list(Note.objects.all())

    @batch_consumer(Poked, name="test.look_at_all")
    def look_at_all(events):
        seen["batch"] = list(Note.objects.order_by("pk"))

    for note in notes:
        poke("", workspace=note.org)
    drain()
    assert seen == {str(note.org_id): [note] for note in notes} | {"batch": notes}


def test_going_round_djangos_cursor_shows_no_other_workspace():
    registry.consumers.pop("lab.trace")
    notes, seen = NoteFactory.create_batch(3), []

    @consumer(Poked, name="test.raw")
    def raw(event):
        rows = connection.connection.execute("SELECT org_id::text FROM lab_note").fetchall()
        seen.append(rows == [(event.workspace,)])

    for note in notes:
        poke("", workspace=note.org)
    drain()
    assert seen == [True] * 3
    assert all_processed()


def test_what_one_handler_leaves_behind_never_reaches_the_next_tenant():
    seen = []

    @consumer(Poked, name="test.litter")
    def litter(event):
        seen.append((translation.get_language(), Note.objects.count(), sql("SELECT current_user")))
        translation.activate("de")
        unguarded_sql("SET LOCAL ROLE NONE")

    for note in NoteFactory.create_batch(2):
        poke("", workspace=note.org)
    drain()
    assert seen == [("en-us", 1, [("pg_database_owner",)])] * 2


def test_a_consumer_may_not_use_the_network(smtp):
    consumer(Poked, name="test.mail")(lambda event: send_mail("Hi", "", None, ["a@example.test"]))
    poke("")
    drain()
    assert "Enqueue a job" in only(OutboxEvent).last_error


def test_each_call_commits_before_the_next_begins(cluster):
    committed = []

    @consumer(Poked, name="test.after")
    def after(event):
        with cluster.connect(connection.settings_dict["NAME"]) as other:
            committed.append(other.execute("SELECT count(*) FROM lab_trace").fetchone()[0])

    poke("", "", "")
    drain()
    assert committed == [1, 2, 3]


def test_a_consumer_that_asks_for_a_rollback_gets_it_and_is_done():
    registry.consumers.pop("lab.trace")

    @consumer(Poked, name="test.undo")
    def undo(event):
        leave_trace(event, "consumer")
        transaction.set_rollback(event.payload.number == 1)

    poke("", "", "")
    drain()
    assert (traces(), all_processed()) == ([0, 2], True)


def test_only_a_call_with_a_commit_hook_waits_for_the_disk():
    registry.consumers.pop("lab.trace")
    unguarded_sql("""
        CREATE FUNCTION note_setting() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            UPDATE lab_trace SET by = current_setting(''synchronous_commit'') WHERE id = NEW.id;
            RETURN NULL;
        END';
        CREATE CONSTRAINT TRIGGER note_setting AFTER INSERT ON lab_trace INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION note_setting()
    """)

    @consumer(Poked, name="test.hook")
    def hook(event):
        leave_trace(event, "")
        errand.enqueue()
        if event.payload.number:
            transaction.on_commit(list)

    try:
        poke("", "")
        drain("--only", "events")
    finally:
        sql("DROP FUNCTION note_setting CASCADE")
    assert (traces("off"), traces("on")) == ([0], [1])


def test_a_deferred_trigger_sees_the_workspace():
    unguarded_sql("""
        CREATE FUNCTION quota() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            IF (SELECT count(*) FROM lab_trace) > 2 THEN RAISE ''over quota''; END IF;
            RETURN NULL;
        END';
        CREATE CONSTRAINT TRIGGER quota AFTER INSERT ON lab_trace INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION quota()
    """)
    try:
        poke(*[""] * 5, workspace="a")
        poke("", workspace="b")
        drain()
    finally:
        sql("DROP FUNCTION quota CASCADE")
    assert traces() == [0, 0, 1]


def test_a_commit_hook_runs_after_an_earlier_call_rolled_back_to_a_savepoint():
    registry.consumers.pop("lab.trace")
    hooked = []

    @consumer(Poked, name="test.hook")
    def hook(event):
        if event.payload.script:
            with suppress(ValueError), transaction.atomic():
                raise ValueError
        else:
            transaction.on_commit(lambda: hooked.append(event.payload.number))

    poke(*["roll back", ""] * 5)
    drain()
    assert (hooked, all_processed()) == ([1, 3, 5, 7, 9], True)
