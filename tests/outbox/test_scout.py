"""With a deep backlog and quick consumers, the next batch is claimed while this one runs."""

from collections import Counter

import pytest
from django.db import OperationalError, connections

from outbox import registry
from outbox.consumers import batch_consumer
from outbox.models import OutboxEvent
from outbox.worker import event_loop, scout
from outbox.worker.connections import own_connection
from outbox.worker.crew import Crew
from outbox.worker.lease import Lease
from outbox.worker.selection import Selection
from tests.lab.events import Poked
from tests.support.basics import everywhere, sql, unguarded_sql, wait_until
from tests.support.queue import drain, fill, states

LEASED = "SELECT count(*) FROM outbox_event WHERE worker_id IS NOT NULL"


@pytest.fixture
def on_each_batch(commits, monkeypatch):
    """Forty events, in batches of ten, with only the consumer that the test declares."""
    monkeypatch.setattr(event_loop, "FIRST_BATCH", 10)
    monkeypatch.setattr(event_loop, "LARGEST_BATCH", 10)
    monkeypatch.setattr(event_loop, "BATCH_SECONDS", 60)
    monkeypatch.setattr(event_loop, "POLL", 60)
    registry.consumers.clear()
    fill("a", 40)
    return batch_consumer(Poked, name="test.batch")


@pytest.fixture
def loop(on_each_batch):
    on_each_batch(lambda events: loop.on_batch())
    selection = Selection(["events"])
    loop = event_loop.EventLoop(Crew("default", selection, Lease("default", ()), once=False))
    loop.crew.lease.renew(listening=None)
    yield loop
    loop.close()


def wait_for_the_scout():
    wait_until(lambda: sql(LEASED) == [(20,)])


def test_every_event_is_consumed_once_and_in_order(on_each_batch):
    seen = []

    @on_each_batch
    def consume(events):
        if not seen:
            wait_for_the_scout()
        seen.extend(event.id for event in events)

    drain()
    assert seen == sorted(row.pk for row in everywhere(OutboxEvent))
    assert states(OutboxEvent) == {"processed": 40}


def test_a_stop_hands_back_the_batch_that_was_not_begun(loop):
    loop.on_batch = lambda: (wait_for_the_scout(), loop.crew.stopping.set())
    loop.step()
    assert states(OutboxEvent) == {"processed": 10, "ready": 30}
    assert unguarded_sql(LEASED) == [(0,)]


def test_a_lost_connection_casts_no_suspicion_on_the_batch_that_was_not_begun(loop):
    def cut():
        wait_for_the_scout()
        raise OperationalError

    loop.on_batch = cut
    with pytest.raises(OperationalError):
        loop.step()
    loop.recover()
    rows = Counter((row.state, row.crashes, row.worker_id) for row in everywhere(OutboxEvent))
    assert rows == {("suspect", 1, None): 10, ("ready", 0, None): 30}


def test_a_scout_that_cannot_connect_is_done_without(on_each_batch, monkeypatch):
    def refuse(alias):
        own_connection(alias)
        connections[alias].settings_dict["NAME"] = "no_such_database"

    monkeypatch.setattr(scout, "own_connection", refuse)
    on_each_batch(lambda events: None)
    drain()
    assert states(OutboxEvent) == {"processed": 40}
