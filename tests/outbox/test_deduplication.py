"""With a deduplication key, a repeat writes nothing and gets the first one's id."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection, transaction
from django.db.models import F
from hypothesis import given
from hypothesis import strategies as st

from outbox.events import publish, publish_many
from outbox.jobs import enqueue_many
from outbox.models import DeduplicationKey, OutboxEvent, OutboxJob
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.lab.events import Poked, Rushed
from tests.lab.jobs import bare_errand, errand
from tests.support.basics import everywhere, sql, wait_until
from tests.support.queue import change_rows, drain, only, states, traces


def write_event(key, script=""):
    return publish(Poked(script=script), deduplication_key=key)


def write_job(key, script=""):
    return errand.using(deduplication_key=key).enqueue(script=script)


EITHER = pytest.mark.parametrize(
    ("write", "model"), [(write_event, OutboxEvent), (write_job, OutboxJob)], ids=["event", "job"]
)


def commit(write, *arguments, workspace="a"):
    with unit_of_work(workspace):
        return write(*arguments)


def let_time_pass(**time):
    change_rows(DeduplicationKey, check_at=F("check_at") - timedelta(**time))
    drain()


@EITHER
def test_a_repeat_gets_the_first_id_and_changes_nothing(db, write, model):
    ids = {commit(write, "message-1", script) for script in ("first", "second")}
    assert (ids, only(model).payload["script"]) == ({only(model).pk}, "first")


def test_a_key_belongs_to_one_workspace_and_one_type_or_job(db):
    for workspace in "abab":
        with unit_of_work(workspace):
            for kind in (Poked, Rushed):
                publish(kind(), deduplication_key=7)
            for job in (errand, bare_errand):
                job.using(deduplication_key=7).enqueue(script="")
    assert (len(everywhere(OutboxEvent)), len(everywhere(OutboxJob))) == (4, 4)
    with unit_of_work("a"):
        assert {each.workspace for each in DeduplicationKey.objects.all()} == {"a"}


@EITHER
def test_it_works_under_plain_atomic_and_in_maintenance(db, write, model):
    for block in (transaction.atomic(), transaction.atomic()):
        with block:
            write("k")
    with maintenance("a test repeats"):
        publish(Poked(), deduplication_key="k", workspace="__default__")
    assert len(everywhere(model)) == 1


@EITHER
def test_a_key_that_was_rolled_back_is_free(db, write, model):
    with pytest.raises(ZeroDivisionError), unit_of_work("a"):
        write("k")
        raise ZeroDivisionError
    assert commit(write, "k") == only(model).pk


@given(st.lists(st.lists(st.sampled_from([None, 0, "x", "y", "ü'"]), max_size=6), max_size=3))
def test_many_at_once_agree_with_one_at_a_time(db, batches):
    with transaction.atomic(), unit_of_work("a"):
        ids, keys = [], [key for batch in batches for key in batch]
        for batch in batches:
            events = [Poked(number=len(ids) + n) for n in range(len(batch))]
            ids += publish_many(events, deduplication_key=lambda event: keys[event.number])
        firsts = [n if key is None else keys.index(key) for n, key in enumerate(keys)]
        stored = dict(OutboxEvent.objects.values_list("pk", "payload__number"))
        assert ([stored[each] for each in ids], len(stored)) == (firsts, len(set(firsts)))
        transaction.set_rollback(True)


@pytest.mark.parametrize("key", ["", "x" * 201, "a\nb", 1.5, b"k"])
def test_an_unfit_key_is_refused(db, key):
    with unit_of_work("a"), pytest.raises((TypeError, ValueError), match=r"key|Expected"):
        write_event(key)


def test_one_key_for_many_events_is_refused(db):
    with unit_of_work("a"), pytest.raises(TypeError, match="takes a function"):
        publish_many([Poked(), Poked()], deduplication_key="k")


def test_concurrent_repeats_in_any_order_write_one_row_each(commits):
    together, seen = Barrier(6), defaultdict(set)

    def repeat(writer):
        try:
            for turn in range(10):
                keys = [f"{turn}.{n}" for n in range(20)][:: 1 if writer % 2 else -1]
                together.wait(30)
                with unit_of_work("a"):
                    ids = enqueue_many(errand.using(deduplication_key=k).prepare() for k in keys)
                for key, job_id in zip(keys, ids, strict=True):
                    seen[key].add(job_id)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(repeat, range(6)))
    assert sorted(map(list, seen.values())) == sorted([each.pk] for each in everywhere(OutboxJob))
    assert len(seen) == 200


def test_a_repeat_that_waited_for_a_rollback_is_the_first(commits):
    def repeat():
        try:
            return commit(write_event, "k", "second")
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        with unit_of_work("a"):
            write_event("k", "first")
            second = pool.submit(repeat)
            wait_until(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            transaction.set_rollback(True)
        assert second.result() == only(OutboxEvent).pk
    assert only(OutboxEvent).payload["script"] == "second"


@EITHER
def test_a_key_lasts_a_week_after_its_row_even_with_retention_zero(commits, settings, write, model):
    settings.OUTBOX_RETENTION = 0
    first = commit(write, "k")
    for time in ({"hours": 2}, {"days": 6, "hours": 23}):
        let_time_pass(**time)
        assert (commit(write, "k"), states(model)) == (first, {})
    let_time_pass(hours=2)
    assert commit(write, "k") != first
    assert traces() + traces("job") == [0]


def test_a_key_lasts_as_long_as_a_longer_retention(commits, settings):
    settings.OUTBOX_RETENTION = timedelta(days=30)
    first = commit(write_event, "k")
    for days in (1, 29):
        let_time_pass(days=days)
    assert commit(write_event, "k") == first


def test_a_keys_week_starts_only_when_its_row_is_finished(commits):
    first = commit(write_event, "k", "give_up")
    for _ in range(3):
        let_time_pass(days=8)
    change_rows(OutboxEvent, state="ready", payload={})
    let_time_pass(days=8)
    assert (states(OutboxEvent), commit(write_event, "k")) == ({"processed": 1}, first)
