"""Fairness, limits, query plans and pruning."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from hypothesis import given, settings
from hypothesis import strategies as st

from outbox import housekeeping
from outbox._queue.tables import Queue, fenced
from outbox._worker.claiming import claimer, cursors
from outbox._worker.leases import Leases
from outbox._worker.maintenance import chores
from outbox.events import publish
from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.maintenance import maintenance
from tenancy.transaction import OutcomeUnknown, unit_of_work
from tests.lab.events import Poked
from tests.support.basics import everywhere, sql, unguarded_sql, wait_until
from tests.support.queue import change_rows, drain, fill, poke, send_errand, states, traces

pytestmark = pytest.mark.usefixtures("commits")

queue = Queue("event", "default")


class Claimer:
    def __init__(self):
        self.lease = Leases("default", [])
        self.lease.renew(listening=None)
        self.claimer = claimer.Claimer(queue)

    def __call__(self, limit):
        return self.claimer.claim(self.lease.worker_id, limit)


def finish(rows):
    progress = {"was_done": "[]", "now_done": "[]", "next": "finish"}
    return queue.fetch("record_events", fenced(rows) | progress)[0][0]


@pytest.mark.parametrize("small", ["a", "z"])
def test_one_event_behind_another_workspaces_100_000_is_claimed_within_two_batches(small):
    fill("m", 100_000)
    claim = Claimer()
    claim(1000)
    poke("", workspace=small)
    assert small in {row.workspace for row in claim(1000) + claim(1000)}


@settings(max_examples=25)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=9), st.integers(1, 10))
def test_claims_go_round_the_lanes_within_their_limit_and_miss_nothing(monkeypatch, sizes, limit):
    monkeypatch.setattr(claimer, "FEWEST_LANES", 4)
    change_rows(OutboxEvent, state=State.PROCESSED)
    for lane, size in enumerate(sizes):
        fill(str(lane), size)
    claim, batches = Claimer(), []
    while rows := claim(limit):
        batches.append(rows)

    assert max(map(len, batches)) <= limit
    ids = [row.id for rows in batches for row in rows]
    assert len(ids) == len(set(ids)) == sum(sizes)
    turns = [lane for rows in batches for lane in {row.lane for row in rows}]
    assert len(set(turns[: len(sizes)])) == len(sizes)  # Nobody's second turn precedes a first.


def test_a_worker_that_was_taken_for_dead_can_claim_nothing():
    poke("")
    claim = Claimer()
    claim.lease.end()
    assert claim(10) == []


def rows_read():
    reads = """
        SELECT pg_stat_get_xact_tuples_returned(oid)
        FROM pg_class WHERE starts_with(relname::text, %s)
    """
    return sum(count for (count,) in sql(reads, ["outbox_event"]))


@pytest.mark.parametrize("waiting_at_analyze", [0, 2000])
def test_stale_statistics_cost_no_index(waiting_at_analyze):
    fill("a", waiting_at_analyze)
    unguarded_sql("ANALYZE outbox_event")
    change_rows(OutboxEvent, state=State.PROCESSED)
    fill("a", 20_000, "processed")
    fill("a", 20_000)
    claim = Claimer()
    with queue.transaction():
        before = rows_read()
        rows = claim(100)
        assert len(rows) == finish(rows) == 100
        assert 100 < rows_read() - before < 1000 + waiting_at_analyze * 2


def test_an_event_that_commits_long_after_later_ones_is_delivered(processes):
    processes.worker().ready()
    with unit_of_work("a"):
        publish(Poked(number=999))
        later = processes.start(["-m", "django", "shell", "-c", PUBLISH_LATER], {})
        assert later.wait() == 0
        wait_until(lambda: OutboxEvent.objects.filter(state=State.PROCESSED).count() == 300)
    wait_until(lambda: 999 in traces())


PUBLISH_LATER = "from tests.support.queue import poke; poke(*[''] * 300)"


def test_only_old_processed_rows_are_pruned():
    for state in State.values:
        fill(state, 1, state)
    change_rows(OutboxEvent, created_at=Now() - timedelta(days=400))
    poke("", workspace="recent")
    drain("--only", "events")
    with maintenance("a test ages a row"):
        assert not OutboxEvent.objects.filter(workspace="processed").exists()
    assert {row.workspace for row in everywhere(OutboxEvent)} == {*State.values, "recent"} - {
        "processed"
    }


def test_pruning_commits_in_small_batches_so_an_interruption_keeps_its_progress(cuttable):
    fill("old", 2 * housekeeping.BATCH + 5, "processed")
    fill("kept", 3, "set_aside")
    assert chores.prune(queue)
    cuttable.cut(b"COMMIT", delivered=False)
    with pytest.raises(OutcomeUnknown):
        chores.prune(queue)
    assert states(OutboxEvent) == {"processed": housekeeping.BATCH + 5, "set_aside": 3}
    drain()
    assert states(OutboxEvent) == {"set_aside": 3}


def test_retention_zero_deletes_on_success_only(settings):
    settings.OUTBOX_RETENTION = 0
    poke("", "give_up")
    send_errand()
    drain()
    assert (states(OutboxEvent), states(OutboxJob)) == ({"set_aside": 1}, {})
    assert (traces(), traces("job")) == ([0], [0])


def test_under_an_old_snapshot_claims_skip_what_is_finished_until_a_rescan(cluster, monkeypatch):
    monkeypatch.setattr(cursors, "ROW_SECONDS", 0)
    monkeypatch.setattr(cursors, "REST_FACTOR", 10**9)
    monkeypatch.setattr(cursors, "LATE", 0)
    claim = Claimer()
    with cluster.connect(connection.settings_dict["NAME"]) as old:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM outbox_event")
        fill("a", 3000)
        while rows := claim(1000):
            with queue.transaction():
                finish(rows)
        fill("late", 1)
        with maintenance("a test backdates a row"):
            OutboxEvent.objects.filter(lane="late").update(due_at=Now() - timedelta(hours=1))
        fill("a", 1)
        with queue.transaction():
            before = rows_read()
            assert [row.lane for row in claim(10) + claim(10)] == ["a"]
            assert rows_read() - before < 100
        claim.claimer.is_exhaustive = True
        assert [row.lane for row in claim(10)] == ["late"]
