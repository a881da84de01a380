"""Django's own tasks, on this queue."""

from datetime import timedelta
from functools import partial

import pytest
from django.apps import apps
from django.db.transaction import on_commit
from django.utils import timezone

from outbox.consumers import consumer
from outbox.jobs import current_job
from outbox.models import OutboxJob
from outbox.testing import skip_backoff
from tenancy.transaction import unit_of_work
from tenancy.workspaces import DEFAULT_WORKSPACE
from tests.lab.events import Poked
from tests.support.basics import everywhere
from tests.support.queue import drain, only, poke, states

tasks = pytest.importorskip("django.tasks", reason="It comes with Django 6.")
calls = []


@pytest.fixture(autouse=True)
def _backend(commits, settings):
    backend = {"BACKEND": "outbox.tasks.OutboxBackend", "QUEUES": ["default", "mail"]}
    settings.TASKS = {"default": backend | {"OPTIONS": {"attempts": 2}}}
    apps.get_app_config("outbox").ready()
    calls.clear()


@tasks.task
def note(*args, **kwargs):
    calls.append((current_job().workspace, args, kwargs))


@tasks.task
async def note_later(word):
    calls.append((current_job().workspace, word))


@tasks.task(takes_context=True)
def stumble(context):
    calls.append((context.task_result.id, context.attempt))
    raise ValueError("Not yet")


def test_a_task_commits_with_its_caller_and_runs_for_its_workspace():
    with pytest.raises(ZeroDivisionError), unit_of_work("b"):
        note.enqueue("rolled back")
        raise ZeroDivisionError
    with unit_of_work("a"):
        note.enqueue(1, (2.5, None), word="é")
    drain()
    assert calls == [("a", (1, [2.5, None]), {"word": "é"})]


def test_with_no_transaction_it_commits_at_once_and_may_be_async():
    note_later.enqueue("hello")
    drain()
    assert calls == [(DEFAULT_WORKSPACE, "hello")]


def test_run_after_holds_it_back():
    note.using(run_after=timezone.now() + timedelta(hours=1)).enqueue()
    drain()
    assert (calls, states(OutboxJob)) == ([], {"scheduled": 1})


def test_a_worker_can_take_one_queue():
    note.enqueue("left")
    note.using(queue_name="mail").enqueue("taken")
    drain("--only", "tasks.mail")
    assert [args for _, args, _ in calls] == [("taken",)]


def test_a_failing_task_is_retried_signalled_and_set_aside():
    finished = []

    def hear(task_result, **kwargs):
        finished.append((task_result.status, task_result.errors[0].exception_class))

    tasks.signals.task_finished.connect(hear)
    result = stumble.enqueue()
    for _ in range(2):
        skip_backoff()
        drain()
    assert calls == [(result.id, 1), (result.id, 2)]
    assert finished == [("FAILED", ValueError)] * 2
    assert (only(OutboxJob).state, only(OutboxJob).cause) == ("set_aside", "ValueError")


def test_an_argument_that_json_cannot_carry_is_refused():
    with pytest.raises(TypeError):
        note.enqueue(object())
    assert everywhere(OutboxJob) == []


def test_one_that_is_enqueued_on_commit_keeps_its_workspace():
    consumer(Poked, name="test.later")(lambda event: on_commit(partial(note.enqueue, "consumed")))
    with unit_of_work("a", "b"), unit_of_work("a"):
        on_commit(partial(note.enqueue, "saved"))
    for workspace in "bc":
        poke("", workspace=workspace)
    drain()
    found = sorted((workspace, word) for workspace, (word,), _ in calls)
    assert found == [("a", "saved"), ("b", "consumed"), ("c", "consumed")]
