from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr, ValidationError

from outbox._queue import registry
from outbox._queue.payloads import MAX_PAYLOAD_BYTES
from outbox.consumers import consumer
from outbox.errors import NoTransaction, PayloadError
from outbox.events import Event, publish, publish_many
from outbox.jobs import job
from outbox.models import OutboxEvent, OutboxJob
from tenancy.errors import NoUnitOfWork, TenancyError
from tenancy.transaction import unit_of_work
from tenancy.workspaces import DEFAULT_WORKSPACE
from tests.factories import OrgFactory, UserFactory
from tests.lab.events import Poked
from tests.lab.jobs import errand
from tests.lab.models import Note
from tests.support.basics import everywhere
from tests.support.queue import drain, only

WRITES = [lambda **options: publish(Poked(), **options), lambda **o: errand.using(**o).enqueue()]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize(
    "mode", [pytest.param(t, marks=pytest.mark.django_db(transaction=t)) for t in (True, False)]
)
def test_outside_a_transaction_or_under_only_the_test_cases_it_raises(write, mode):
    with pytest.raises(NoTransaction, match=r"unit_of_work\(workspace\) or transaction.atomic"):
        write()


@pytest.mark.django_db(transaction=True, databases=["default", "shard"])
def test_an_event_goes_to_the_database_of_its_change():
    with transaction.atomic(using="shard"):
        with pytest.raises(NoTransaction, match="pass using="):
            publish(Poked())
        publish(Poked(), using="shard")
    with unit_of_work("a", using="shard"):
        publish(Poked())
        errand.enqueue()
    drain("--database=shard")
    rows = everywhere(OutboxEvent, "shard") + everywhere(OutboxJob, "shard")
    assert [row.state for row in rows] == ["processed"] * 3
    assert everywhere(OutboxEvent) == []


def test_plain_atomic_uses_the_default_workspace_and_opens_no_other_data(db):
    with transaction.atomic():
        publish(Poked())
        with pytest.raises(NoUnitOfWork):
            Note.objects.count()
    assert only(OutboxEvent).workspace == DEFAULT_WORKSPACE


@pytest.mark.parametrize("write", WRITES)
def test_with_several_workspaces_one_of_them_must_be_named(db, write):
    with unit_of_work("a", "b"):
        with pytest.raises(TenancyError, match="workspace="):
            write()
        with pytest.raises(TenancyError, match="c is not open"):
            write(workspace="c")
        write(workspace="b")
    assert [row.workspace for row in everywhere(OutboxEvent) + everywhere(OutboxJob)] == ["b"]


def test_a_consumer_receives_what_was_published(commits):
    class Booked(Event, type="test.booked"):
        room: UUID
        night: datetime
        price: Decimal
        guests: tuple[int, ...]

    received = []
    consumer(Booked, name="test.keep")(received.append)
    user, org = UserFactory(), OrgFactory()
    booked = Booked(room=UUID(int=1), night=datetime.now(UTC), price=Decimal("9.90"), guests=(1, 2))
    with unit_of_work(org):
        event_id = publish(booked, actor=user, scope="project:7")
    drain()
    created_at = only(OutboxEvent).created_at
    assert received == [(event_id, str(org.pk), user.pk, "project:7", created_at, booked)]


@pytest.mark.parametrize("fields", [{"number": "1"}, {"number": True}, {"numbre": 1}])
def test_a_wrong_type_or_an_unknown_field_is_refused(fields):
    with pytest.raises(ValidationError, match=next(iter(fields))):
        Poked(**fields)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [("a\0b", "NUL"), ("\ud800", "JSON"), ("x" * MAX_PAYLOAD_BYTES, "limit is 524,288")],
    ids=["NUL", "surrogate", "huge"],
)
def test_an_unfit_payload_is_refused_before_anything_is_written(db, script, complaint):
    with unit_of_work("a"):
        with pytest.raises(PayloadError, match=complaint):
            publish_many([Poked(), Poked.model_construct(script=script)])
        with pytest.raises(PayloadError):
            errand.enqueue(script=script)
        assert not OutboxEvent.objects.exists()


@pytest.mark.parametrize("fields", [{"anything": UUID(int=1)}, {"secret": SecretStr("hunter2")}])
def test_a_value_that_json_would_change_is_refused(db, fields):
    class Lossy(Event, type="test.lossy"):
        anything: Any = None
        secret: SecretStr | None = None

    with unit_of_work("a"), pytest.raises(PayloadError, match="would not read back"):
        publish(Lossy(**fields))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.just(r"\u0000 %s \\"))
def test_any_storable_text_is_stored_exactly(db, text):
    with unit_of_work("a"):
        assert OutboxEvent.objects.get(pk=publish(Poked(script=text))).payload["script"] == text


def test_many_events_take_one_statement(db, django_assert_num_queries):
    with unit_of_work("a"), django_assert_num_queries(1):
        ids = publish_many(Poked(number=n) for n in range(500))
    stored = [(event.pk, event.payload["number"]) for event in everywhere(OutboxEvent)]
    assert stored == list(zip(ids, range(500), strict=True))


@pytest.mark.parametrize("arguments", [{"number": "1"}, {"numbre": 1}])
def test_a_jobs_arguments_are_checked_when_it_is_enqueued(db, arguments):
    with unit_of_work("a"), pytest.raises(PayloadError, match=next(iter(arguments))):
        errand.enqueue(**arguments)


def test_the_actor_must_be_a_user(db):
    with unit_of_work("a"):
        for impostor in (OrgFactory(), "system"):
            with pytest.raises(TypeError, match="takes a user"):
                publish(Poked(), actor=impostor)


def test_a_name_cannot_be_declared_twice():
    with pytest.raises(ImproperlyConfigured, match=r"'lab\.poked' is declared twice"):

        class Again(Event, type="lab.poked"):
            pass

    with pytest.raises(ImproperlyConfigured, match="declared twice"):
        consumer(Poked, name="lab.trace")(print)
    with pytest.raises(ImproperlyConfigured, match="declared twice"):
        job(name="lab.errand")(lambda: None)


def test_functions_that_could_never_run_are_refused_when_declared():
    async def coroutine(event):
        pass

    with pytest.raises(ImproperlyConfigured, match="plain function"):
        consumer(Poked, name="test.async")(coroutine)
    with pytest.raises(ImproperlyConfigured, match="keyword-only and annotated"):
        job(name="test.positional")(lambda note_id: None)


def test_the_forges_notifier_runs_before_its_webhook_fan_out():
    names = [each.name for each in registry.consumers_of("issue.commented")]
    assert names == ["forge.notifier", "forge.webhook_fanout"]
