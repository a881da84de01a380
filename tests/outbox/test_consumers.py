"""What consumers can count on, and what happens when one of them fails."""

import logging
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.mail import send_mail
from django.db import DatabaseError, connection, transaction
from django.utils import timezone, translation
from hypothesis import given, settings
from hypothesis import strategies as st

from outbox._queue import registry
from outbox._queue.retries import EVENT_RETRIES
from outbox.consumers import batch_consumer, consumer, retire_consumer
from outbox.events import Event, publish
from outbox.models import OutboxEvent, OutboxJob, Pause
from outbox.testing import skip_backoff
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Note, Reply, Trace
from tests.support.basics import everywhere, sql, unguarded_sql
from tests.support.queue import (
    all_processed,
    change_rows,
    drain,
    only,
    poke,
    states,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


def leave_trace(event, by):
    Trace.objects.create(workspace=event.workspace, by=by, number=event.payload.number)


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


def test_five_attempts_over_about_twenty_minutes_and_then_it_is_set_aside():
    poke("fail:broken")
    waits = []
    for attempt in range(1, 6):
        drain()
        event = only(OutboxEvent)
        assert (event.attempts, event.last_error) == (attempt, "lab.trace: ValueError: broken")
        waits.append(event.due_at - timezone.now())
        if attempt > 1:
            drain()
            assert only(OutboxEvent).attempts == attempt
        skip_backoff()
    assert waits[0] <= timedelta(0)
    assert timedelta(minutes=16) < sum(waits, timedelta()) < timedelta(minutes=24)
    assert event.state == "set_aside"
    assert [error["attempt"] for error in event.errors] == [1, 2, 3, 4, 5]
    assert "raise ValueError(message)" in event.errors[-1]["traceback"]
    assert traces() == []


def test_a_ten_minute_fault_cannot_use_up_the_attempts():
    totals = {sum(EVENT_RETRIES.delay_after(n) for n in range(1, 5)) for _ in range(1000)}
    assert min(totals) > 15 * 60
    assert len(totals) > 900  # Jitter spreads them out.


def test_a_permanent_error_sets_it_aside_at_once():
    poke("give_up:hopeless")
    drain()
    event = only(OutboxEvent)
    assert (event.state, event.attempts) == ("set_aside", 1)


@pytest.mark.parametrize("failing", ["test.first", "test.second"])
def test_one_consumers_failure_neither_holds_up_nor_repeats_the_other(failing):
    broken = {failing}
    for name in ("test.first", "test.second"):

        def handle(events, name=name):
            for event in events:
                leave_trace(event, name)
            assert name not in broken

        batch_consumer(Poked, name=name)(handle)

    poke("", "")
    drain()
    [healthy] = {"test.first", "test.second"} - broken
    assert (traces(healthy), traces(failing)) == ([0, 1], [])
    broken.clear()
    drain()
    assert traces(healthy) == traces(failing) == traces() == [0, 1]
    assert all_processed()


@settings(max_examples=15)
@given(st.lists(st.sets(st.sampled_from(["single", "batch", "deferred"])), min_size=1, max_size=12))
def test_only_the_guilty_fail_and_every_other_write_is_made_once(faults):
    with maintenance("the next example"):
        OutboxEvent.objects.all().delete()
        Trace.objects.all().delete()
    org = NoteFactory().org

    def handler(kind):
        def handle(event):
            leave_trace(event, kind)
            if kind in faults[event.payload.number]:
                assert kind == "deferred"
                Reply.objects.create(org=org, note_id=0)

        registry.consumers.pop(f"test.{kind}", None)
        return handle

    in_batch = handler("batch")
    consumer(Poked, name="test.single")(handler("single"))
    batch_consumer(Poked, name="test.batch")(lambda events: [in_batch(each) for each in events])
    consumer(Poked, name="test.deferred")(handler("deferred"))

    poke(*[""] * len(faults), workspace=org)
    drain()

    for kind in ("single", "batch", "deferred"):
        assert traces(kind) == [n for n, kinds in enumerate(faults) if kind not in kinds]
    for event, kinds in zip(everywhere(OutboxEvent), faults, strict=True):
        assert {error["consumer"] for error in event.errors} == {f"test.{kind}" for kind in kinds}
        assert (event.attempts, event.state) == ((1, "scheduled") if kinds else (0, "processed"))


def test_a_swallowed_sql_error_is_blamed_on_its_own_event():
    @consumer(Poked, name="test.swallow")
    def swallow(event):
        with suppress(DatabaseError):
            sql("SELECT 1 / %s", [event.payload.number])

    poke("", "")
    drain()
    guilty, innocent = everywhere(OutboxEvent)
    assert ("swallowed" in guilty.last_error, innocent.state) == (True, "processed")


@pytest.mark.parametrize(
    "misdeed",
    [
        lambda: transaction.atomic().__enter__(),
        lambda: exit(3),
        lambda: (cursor := connection.cursor(), cursor.close(), cursor.execute("SELECT")),
    ],
    ids=["left open", "SystemExit", "closed cursor"],
)
def test_a_consumer_cannot_take_its_batch_down(misdeed):
    consumer(Poked, name="test.rogue")(lambda event: event.payload.number == 1 and misdeed())
    poke("", "", "")
    drain()
    assert [event.attempts for event in everywhere(OutboxEvent)] == [0, 1, 0]
    assert traces() == [0, 1, 2]


def test_a_failing_commit_hook_neither_repeats_the_consumer_nor_drops_other_hooks():
    ran = []

    @consumer(Poked, name="test.hook")
    def hook(event):
        transaction.on_commit(lambda: ran.append(1 / event.payload.number))

    poke("", "")
    drain()
    assert (traces(), all_processed(), ran) == ([0, 1], True, [1])


def test_a_deferred_triggers_refusal_is_the_events_own_error():
    unguarded_sql("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
        CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON lab_trace INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.number = 1) EXECUTE FUNCTION refuse()
    """)
    try:
        poke("", "", "")
        drain()
    finally:
        sql("DROP FUNCTION refuse CASCADE")
    assert ([event.attempts for event in everywhere(OutboxEvent)], traces()) == ([0, 1, 0], [0, 2])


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


def test_a_payload_that_no_longer_fits_fails_with_the_field_named():
    poke("")
    change_rows(OutboxEvent, payload={"number": "seven", "added_later": 1})
    poke("")
    drain()
    stale, fine = everywhere(OutboxEvent)
    assert "lab.poked: number: Input should be a valid integer" in stale.last_error
    assert "added_later" not in stale.last_error
    assert fine.state == "processed"


class Unprintable(Exception):
    def __str__(self):
        raise TypeError


@pytest.mark.parametrize("error", [ValueError("\0 \ud800 " + "x" * 10**6), Unprintable()])
def test_any_error_can_be_stored(error):
    @consumer(Poked, name="test.noisy")
    def noisy(event):
        raise error

    poke("")
    drain()
    event = only(OutboxEvent)
    assert type(error).__name__ in event.last_error
    assert len(event.last_error) + len(event.errors[0]["traceback"]) < 10_000


def test_log_lines_identify_the_row_and_hold_no_payload(caplog):
    [event_id] = poke("fail:s3cret", workspace="acme")
    with caplog.at_level(logging.DEBUG):
        drain()
    wanted = f"event={event_id} type=lab.poked workspace=acme attempt=1 consumer=lab.trace"
    assert wanted in caplog.text
    assert "s3cret" not in caplog.text


def test_an_unknown_type_waits_at_no_cost_while_others_flow():
    class Newer(Event, type="test.newer"):
        pass

    with unit_of_work("a"):
        publish(Newer())
    poke("")
    del registry.event_types["test.newer"]
    drain()
    waiting, other = everywhere(OutboxEvent)
    assert (waiting.state, waiting.waits_for, waiting.attempts) == ("held", "type test.newer", 0)
    assert other.state == "processed"

    registry.event_types["test.newer"] = Newer
    drain()
    assert all_processed()


@pytest.mark.parametrize("next_deploy", ["brings it", "retires it"])
def test_an_old_worker_leaves_the_event_for_a_consumer_that_it_lacks(next_deploy):
    declare = consumer(Poked, name="test.new")
    handler = declare(lambda event: leave_trace(event, "new"))
    poke("")
    del registry.consumers["test.new"]
    drain()
    event = only(OutboxEvent)
    assert (event.waits_for, event.attempts) == ("consumer test.new of lab.poked", 0)

    declare(handler) if next_deploy == "brings it" else retire_consumer(Poked, name="test.new")
    drain()
    assert (traces(), traces("new")) == ([0], [0] if next_deploy == "brings it" else [])
    assert all_processed()


def test_a_consumer_that_the_publisher_did_not_know_still_runs():
    poke("")
    consumer(Poked, name="test.new")(lambda event: leave_trace(event, "new"))
    drain()
    assert traces("new") == [0]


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


def test_only_and_skip_divide_the_consumers_between_workers():
    consumer(Poked, name="search.index")(lambda event: leave_trace(event, "search"))
    poke("")
    drain("--skip", "search.*")
    assert (traces(), traces("search"), states(OutboxEvent)) == ([0], [], {"held": 1})
    drain("--only", "search.index")
    assert (traces(), traces("search"), all_processed()) == ([0], [0], True)


def test_a_paused_consumer_does_not_block_one_that_another_worker_runs():
    consumer(Poked, name="search.index")(lambda event: leave_trace(event, "search"))
    Pause.objects.create(kind="consumer", name="lab.trace")
    poke("")
    drain("--only", "lab.trace")
    drain("--only", "search.index")
    assert (traces(), traces("search")) == ([], [0])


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
