"""Events whose type or consumers this worker lacks, skips or finds paused."""

import pytest

from outbox._queue import registry
from outbox.consumers import consumer, retire_consumer
from outbox.events import Event, publish
from outbox.models import OutboxEvent, Pause
from tenancy.transaction import unit_of_work
from tests.lab.events import Poked
from tests.support.basics import everywhere
from tests.support.queue import (
    all_processed,
    drain,
    leave_trace,
    only,
    poke,
    states,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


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
