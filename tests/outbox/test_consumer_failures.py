"""What happens when a consumer fails."""

import logging
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from outbox._queue import registry
from outbox._queue.retries import EVENT_RETRIES
from outbox.consumers import batch_consumer, consumer
from outbox.models import OutboxEvent
from outbox.testing import skip_backoff
from tenancy.maintenance import maintenance
from tests.factories import NoteFactory
from tests.lab.events import Poked
from tests.lab.models import Reply, Trace
from tests.support.basics import everywhere, sql, unguarded_sql
from tests.support.queue import (
    all_processed,
    change_rows,
    drain,
    leave_trace,
    only,
    poke,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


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
