"""What a host's own tests can do, with no real commit and no worker."""

from contextlib import suppress

import pytest
from django.db import DatabaseError
from django.test import TestCase

from outbox import testing
from outbox._queue import registry
from outbox.consumers import consumer
from outbox.events import publish
from outbox.jobs import current_job, job
from outbox.models import OutboxEvent, OutboxJob, Worker
from tenancy.errors import NoUnitOfWork
from tenancy.transaction import unit_of_work
from tests.factories import Team
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Trace
from tests.support.api import Api
from tests.support.basics import sql
from tests.support.queue import fill, only, poke, send_errand, states, traces


class InAPlainTestCase(TestCase):
    def test_it_tells_what_was_published_and_enqueued_and_where(self):
        poke("", "", workspace="a")
        poke("sleep:0", workspace="b")
        send_errand("sleep:0", workspace="b")
        assert [event.number for event in testing.published(Poked)] == [0, 1, 0]
        assert testing.published(Poked, workspace="b") == [Poked(number=0, script="sleep:0")]
        assert testing.enqueued(errand) == [{"script": "sleep:0"}]
        assert testing.enqueued(errand, workspace="a") == []

    def test_it_runs_events_and_then_the_jobs_that_they_enqueue(self):
        consumer(Poked, name="test.pass_on")(lambda event: errand.enqueue(script=""))
        poke("", workspace="a")
        poke("", workspace="b")
        testing.drain()
        assert (traces(), traces("job")) == ([0, 0], [0, 0])
        assert states(OutboxEvent) == states(OutboxJob) == {"processed": 2}

    def test_it_leaves_no_worker_and_no_context_behind(self):
        poke("")
        testing.drain()
        assert not Worker.objects.exists()
        assert sql("SHOW enable_seqscan") == [("on",)]
        with pytest.raises(NoUnitOfWork):
            Trace.objects.count()
        with unit_of_work("b"):
            assert not Trace.objects.exists()


def test_twice_shows_up_what_is_not_idempotent_and_repeats_the_key(outbox):
    keys = []

    @job(name="test.call")
    def call():
        keys.append(current_job().idempotency_key)

    with unit_of_work("a"):
        publish(Poked(number=7))
        call.enqueue()
    outbox.drain(twice=True)
    assert (traces(), len(keys), len(set(keys))) == ([7, 7], 2, 1)
    poke("")
    outbox.drain()
    assert traces() == [0, 7, 7]


@pytest.mark.parametrize("script", ["fail:boom", "query:boom()"])
@pytest.mark.parametrize("send", [poke, send_errand])
def test_a_failure_is_raised_with_its_traceback_and_the_test_can_go_on(outbox, send, script):
    send(script)
    with pytest.raises(outbox.DrainFailed, match=r"(?s)workspace a.*acts\.py.*boom"):
        outbox.drain()
    assert only(OutboxEvent if send is poke else OutboxJob).attempts == 1


def test_a_job_whose_writes_the_tests_transaction_cannot_keep_is_no_success(outbox):
    @job(name="test.shrug")
    def shrug():
        with suppress(DatabaseError):
            sql("SELECT 1 / 0")

    with unit_of_work("a"):
        shrug.enqueue()
    with pytest.raises(outbox.DrainFailed, match="caught a database error"):
        outbox.drain()


def test_back_off_and_delays_hold_until_they_are_skipped(outbox):
    send_errand("fail", delay=60)
    for attempts in range(3):
        outbox.drain(allow_failures=True)
        outbox.drain(allow_failures=True)
        assert only(OutboxJob).attempts == attempts
        outbox.skip_backoff()


def test_only_leaves_the_rest_waiting(outbox):
    poke("")
    send_errand()
    outbox.drain(only=["jobs"])
    assert (states(OutboxEvent), states(OutboxJob)) == ({"ready": 1}, {"processed": 1})


def test_a_backlog_of_several_batches_is_drained(outbox):
    fill("a", 4000)
    registry.consumers.clear()
    outbox.drain()
    assert states(OutboxEvent) == {"processed": 4000}


def test_work_that_never_ends_is_an_error(outbox, monkeypatch):
    monkeypatch.setattr(testing.inline, "MOST_ROUNDS", 5)
    consumer(Poked, name="test.echo")(lambda event: publish(Poked()))
    poke("")
    with pytest.raises(outbox.DrainFailed, match="still work after 5 rounds"):
        outbox.drain()


def test_it_refuses_to_run_inside_a_unit_of_work(outbox):
    with pytest.raises(RuntimeError, match="after the unit of work"), unit_of_work("a"):
        outbox.drain()


def test_mail_and_webhooks_go_out_by_the_settings_in_force(outbox, receiver, mailoutbox, request):
    team = Team()
    hook = {"config": {"url": receiver.url}, "events": ["issue_comment"]}
    Api(team.owner).post(f"{team.repo_path}/hooks", **hook)
    Api(team.member).post(team.comments_path, body="Hello")
    outbox.drain()
    assert ([mail.to for mail in mailoutbox], len(receiver.news)) == ([[team.owner.email]], 1)

    smtp = request.getfixturevalue("smtp")
    Api(team.member).post(team.comments_path, body="Again")
    outbox.drain()
    assert (len(mailoutbox), smtp.recipients) == (1, [team.owner.email])
