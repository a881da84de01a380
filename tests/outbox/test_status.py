"""outbox_status, outbox_retry, outbox_replay and the metrics."""

import json
import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models.functions import Now
from prometheus_client.parser import text_string_to_metric_families

from outbox._operations import actions, survey
from outbox._operations import status as status_module
from outbox._queue import registry
from outbox._worker.leases import Leases
from outbox._worker.selection import Selection
from outbox.consumers import consumer
from outbox.jobs import job
from outbox.models import OutboxEvent, OutboxJob, Pause, Worker
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Trace
from tests.support.basics import everywhere
from tests.support.databases import connected_as
from tests.support.processes import ROOT
from tests.support.queue import (
    all_processed,
    change_rows,
    drain,
    fill,
    poke,
    send_errand,
    states,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


def run(*arguments):
    output, code = StringIO(), 0
    try:
        call_command(*arguments, stdout=output)
    except SystemExit as exit:
        code = exit.code
    return code, output.getvalue()


def live_worker(listening=True):
    Leases("default", Selection().handles).renew(listening=listening)


def test_an_empty_outbox_is_healthy_even_with_no_worker():
    send_errand(delay=3600)
    assert run("outbox_status")[0] == 0


def test_waiting_work_needs_a_live_worker():
    poke("")
    live_worker()
    assert run("outbox_status")[0] == 0
    Worker.objects.update(expires_at=Now())
    code, text = run("outbox_status")
    assert (code, "1 event is waiting, and no worker is live" in text, "DEAD" in text) == (
        1,
        True,
        True,
    )


def test_lag_past_the_limit_is_unhealthy():
    live_worker()
    poke("")
    change_rows(OutboxEvent, due_at=Now() - timedelta(seconds=90))
    assert run("outbox_status")[0] == 0
    code, text = run("outbox_status", "--max-lag=60")
    assert (code, "The oldest due event has waited 90 s" in text) == (1, True)


def test_json_has_the_counts_and_the_failures_by_cause():
    poke("give_up:a", "give_up:b", "fail:c", "")
    send_errand(delay=60)
    drain()
    poke("", workspace="busy")
    live_worker()
    code, text = run("outbox_status", "--json")
    found = json.loads(text)

    assert (code, found["healthy"]) == (1, False)
    assert [problem["message"] for problem in found["problems"]] == ["2 events are set aside."]
    counts = {"waiting": 1, "running": 0, "retrying": 1, "delayed": 0, "held": 0, "set_aside": 2}
    assert found["queues"]["event"]["counts"] == counts
    assert found["queues"]["job"]["counts"]["delayed"] == 1
    assert found["queues"]["event"]["busiest"][0] == {
        "workspace": "busy",
        "label": "busy",
        "waiting": 1,
        "recent": 1,
    }
    causes = [(each["cause"], each["retrying"], each["set_aside"]) for each in found["causes"]]
    assert causes == [("lab.trace: PermanentError", 0, 2), ("lab.trace: ValueError", 1, 0)]


def test_it_says_what_no_worker_knows():
    consumer(Poked, name="test.newer")(print)
    poke("")
    send_errand()
    del registry.consumers["test.newer"], registry.jobs["lab.errand"]
    drain()
    live_worker()
    code, text = run("outbox_status")
    assert code == 1
    assert "1 event is held, and no live worker handles consumer test.newer of lab.poked" in text
    assert "1 job is waiting, and no live worker handles job lab.errand" in text


def test_paused_work_degraded_wake_ups_and_long_transactions_are_warnings(cluster, monkeypatch):
    monkeypatch.setattr(status_module, "LONG_TRANSACTION", 0)
    Pause.objects.bulk_create(
        [Pause(kind="job", name="lab.errand"), Pause(kind="workspace", name="a")]
    )
    poke("")
    send_errand(workspace="b")
    drain()
    live_worker(listening=False)
    with cluster.connect(connection.settings_dict["NAME"]) as other:
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        code, text = run("outbox_status", "--max-lag=0")
        assert f"(pid {other.info.backend_pid}, user forge)" in text
    assert code == 0
    assert "Wake-ups are degraded" in text
    assert "Paused: job lab.errand" in text


def test_an_unreachable_database_gets_its_own_exit_status(proxy):
    proxy.is_down = True
    with connected_as(PORT=proxy.port), pytest.raises(CommandError) as raised:
        run("outbox_status")
    assert raised.value.returncode == 2


def test_in_a_huge_table_small_states_stay_exact_and_large_ones_are_estimated(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_PAGES", 200)
    monkeypatch.setattr(survey, "EXACT_ROWS", 2000)
    fill("a", 3, "set_aside")
    fill("a", 20_000)
    events = status_module.status("default").queues["event"]
    assert (events.counts["set_aside"], events.estimated) == (3, ["waiting"])
    assert 12_000 < events.counts["waiting"] < 28_000


def test_retry_takes_only_failed_rows_that_match_and_a_dry_run_changes_nothing():
    for workspace in "ab":
        poke("give_up", workspace=workspace)
    send_errand("give_up")
    send_errand(delay=3600)
    drain()

    assert run("outbox_retry", "--dry-run")[1] == "Events to retry: 2\nJobs to retry: 1\n"
    assert run("outbox_retry", "--since=2999-01-01")[1] == "Events retried: 0\nJobs retried: 0\n"
    assert (
        run("outbox_retry", "--consumer=lab.trace", "--workspace=b", "--since= 1H")[1]
        == "Events retried: 1\n"
    )
    assert [(e.state, e.attempts) for e in everywhere(OutboxEvent)] == [
        ("set_aside", 1),
        ("ready", 0),
    ]
    run("outbox_retry", "jobs")
    assert states(OutboxJob) == {"ready": 1, "scheduled": 1}


def test_retry_works_through_many_batches(monkeypatch):
    monkeypatch.setattr(actions, "BATCH", 7)
    fill("a", 50, "set_aside")
    assert run("outbox_retry", "events")[1] == "Events retried: 50\n"
    drain()
    assert all_processed()


def test_replay_feeds_one_consumer_and_skips_what_it_finished_unless_forced():
    def declare(name):
        consumer(Poked, name=name)(lambda e: Trace.objects.create(workspace="a", by=name, number=0))

    poke("", "")
    drain()
    declare("test.wanted")
    declare("test.also_new")
    poke("")
    drain()

    assert (
        run("outbox_replay", "test.wanted", "--dry-run")[1]
        == "Events to replay to test.wanted: 2\n"
    )
    assert all_processed()
    for flags, runs in [([], 3), ([], 3), (["--force"], 6)]:
        run("outbox_replay", "test.wanted", *flags)
        drain()
        assert (len(traces("test.wanted")), len(traces("test.also_new")), len(traces())) == (
            runs,
            1,
            3,
        )
    assert all_processed()
    with pytest.raises(CommandError, match=r"Choose from: .*test\.wanted"):
        run("outbox_replay", "test.wnated")


def test_two_replays_of_one_event_do_not_cancel_each_other():
    poke("")
    drain()
    heard = []
    for name in ("test.one", "test.two"):
        consumer(Poked, name=name)(lambda event, name=name: heard.append(name))
        run("outbox_replay", name)
    drain()
    assert heard == ["test.one", "test.two"]


def test_metrics_are_closed_until_a_token_is_set(client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.OUTBOX_METRICS_TOKEN = None
    assert client.get("/metrics", headers={"Authorization": "Bearer None"}).status_code == 404
    settings.OUTBOX_METRICS_TOKEN = "sesame"
    assert client.get("/metrics", headers={"Authorization": "Bearer guess"}).status_code == 401


@pytest.mark.django_db(transaction=True, databases=["default", "shard"])
def test_metrics_have_depth_lag_outcomes_and_durations_over_all_workers(client, settings):
    settings.OUTBOX_METRICS_TOKEN, settings.OUTBOX_RETENTION = "sesame", 0
    for _ in range(2):
        poke("", "give_up")
        send_errand("sleep:0.03")
        drain()
    poke("")
    text = client.get("/metrics", headers={"Authorization": "Bearer sesame"}).text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def value(metric, **labels):
        labels = labels | {"database": "default"}
        [found] = [
            s.value for s in samples if s.name == metric and labels.items() <= s.labels.items()
        ]
        return found

    assert value("outbox_rows", queue="event", state="set_aside") == 2
    assert value("outbox_lag_seconds", queue="event") > 0
    assert value("outbox_outcomes_total", name="lab.poked", outcome="processed") == 2
    assert value("outbox_duration_seconds_bucket", name="lab.errand", le="0.025") == 0
    assert value("outbox_duration_seconds_count", name="lab.errand") == 2
    assert value("outbox_healthy") == 0
    rules = (ROOT / "deploy/prometheus-alerts.yml").read_text()
    assert set(re.findall(r"outbox_\w+", rules)) <= {sample.name for sample in samples}


@pytest.mark.parametrize("option", ["--workspace", "--type", "--consumer", "--cause"])
def test_a_blank_filter_is_refused_rather_than_taken_for_every_row(option):
    with pytest.raises(CommandError, match="cannot be blank"):
        call_command("outbox_retry", f"{option}= ")


@pytest.mark.parametrize(("per_second", "is_lag"), [(None, True), (1, False)])
def test_a_throttled_lane_lags_unless_it_has_a_rate_limit(per_second, is_lag):
    limited = job(name="test.limited", lane_limit=1)(errand.function)
    send_errand(job=limited)
    limited.throttle("a", concurrency=16, per_second=per_second)
    change_rows(OutboxJob, due_at=Now() - timedelta(hours=1))
    assert (status_module.status("default").queues["job"].lag_seconds > 3000) == is_lag
