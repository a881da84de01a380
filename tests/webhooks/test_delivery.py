import subprocess
import time
from base64 import b64encode
from datetime import timedelta
from email.utils import formatdate
from io import StringIO
from itertools import accumulate
from threading import Event

import pytest
import standardwebhooks
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone

from outbox.models import OutboxEvent, OutboxJob, Throttle
from outbox.testing import skip_backoff
from tenancy.transaction import unit_of_work
from tests.support.basics import everywhere, wait_until
from tests.support.databases import url_of
from tests.support.queue import all_processed, change_rows, drain, only
from webhooks import endpoints, signing
from webhooks.models import Attempt, Delivery, Endpoint, Message
from webhooks.scopes import move_scope

GENERIC = {"WEBHOOKS_HOST": "webhooks.host.Host"}


def verifies(request, secret):
    try:
        return bool(standardwebhooks.Webhook(secret).verify(request.body, request.headers))
    except standardwebhooks.WebhookVerificationError:
        return False


def retry():
    skip_backoff()
    Throttle.objects.update(next_start_at=Now())
    drain()


def change(endpoint, action, **options):
    with unit_of_work(endpoint.workspace):
        return action(endpoint, **options)


def test_filters_and_scopes_choose_the_endpoints_and_an_unwanted_body_is_never_built(
    shop, receiver
):
    shop.add("/all")
    shop.add("/orders", events=["Order.*"])
    shop.add("/refunds", events=["order.refunded"])
    shop.add("/seven", scope=7)
    shop.add("/eight", scope=8)
    shop.sell(scope=7)
    shop.sell(workspace="nobody")
    assert sorted(each.path for each in receiver.received) == ["/all", "/orders", "/seven"]
    assert len(shop.built) == len(everywhere(Message.objects.exclude(name="ping"))) == 1
    assert len({each.headers["webhook-id"] for each in receiver.received}) == 3


def test_a_mixed_batch_with_identical_scopes_stays_apart(shop, receiver):
    for workspace in "ab":
        shop.add(f"/{workspace}", workspace=workspace, scope=7)
        shop.sell(workspace=workspace, scope=7, then_drain=False)
    drain()
    heard = sorted((each.path, each.json["workspace"]) for each in receiver.received)
    assert heard == [("/a", "a"), ("/b", "b")]


def test_fanning_out_twice_makes_one_delivery(shop, receiver):
    shop.add()
    shop.sell()
    change_rows(OutboxEvent, state="ready", done=[])
    drain()
    assert (shop.states, len(receiver.received)) == (["delivered"], 1)


def test_a_late_retry_has_the_same_id_and_bytes_and_a_fresh_signature(shop, receiver, monkeypatch):
    shop.add()
    shop.answer(500)
    with monkeypatch.context() as hours_ago:
        hours_ago.setattr(signing, "time", lambda: time.time() - 6 * 3600)
        shop.sell()
    shop.answer(200)
    retry()
    first, second = receiver.received
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    assert (verifies(first, shop.secret), verifies(second, shop.secret)) == (False, True)
    assert [attempt.status for attempt in everywhere(Attempt)] == [500, 200]


@pytest.mark.parametrize("ending", ["expires", "revoked"])
def test_both_secrets_verify_during_a_rotation_and_then_only_the_new(shop, receiver, ending):
    endpoint, old = shop.add(), shop.secret
    new = change(endpoint, endpoints.rotate_secret)
    shop.sell()
    assert [verifies(receiver.received[0], secret) for secret in (old, new)] == [True, True]
    if ending == "expires":
        change_rows(Endpoint, old_secret_until=Now())
    else:
        old, new = new, change(endpoint, endpoints.rotate_secret, overlap=False)
    shop.sell()
    assert [verifies(receiver.received[1], secret) for secret in (old, new)] == [False, True]


def test_ten_attempts_over_about_three_days_and_then_it_can_be_recovered(shop, receiver):
    endpoint = shop.add()
    shop.answer(503)
    shop.sell()
    waited = timedelta()
    while shop.states == ["pending"]:
        waited += only(Delivery).next_attempt_at - timezone.now()
        retry()
    assert (len(receiver.received), shop.states) == (10, ["failed"])
    assert timedelta(days=2.5) < waited < timedelta(days=3.5)
    assert all_processed(OutboxJob)  # A customer's dead endpoint does not page the operator.

    shop.answer(200)
    assert change(endpoint, endpoints.recover, since=timezone.now()) == 0
    assert change(endpoint, endpoints.recover, since=timezone.now() - timedelta(hours=1)) == 1
    retry()
    assert shop.states == ["delivered"]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("date", 600),
        ("99999999", 6 * 3600),
        ("0", 5),
        ("soon", 5),
        ("9" * 5000, 6 * 3600),
    ],
    ids=["seconds", "date", "too long", "zero", "nonsense", "huge"],
)
def test_retry_after_is_honoured_within_bounds(shop, header, seconds):
    shop.add()
    shop.answer(
        429, Retry_After=formatdate(time.time() + 600, usegmt=True) if header == "date" else header
    )
    shop.sell()
    [job] = everywhere(OutboxJob.objects.filter(state="scheduled"))
    wait = job.due_at - only(Attempt).created_at
    assert wait.total_seconds() == pytest.approx(seconds, abs=3)


def disablings():
    return everywhere(OutboxEvent.objects.filter(type="webhook.endpoint_disabled"))


def test_410_disables_it_and_what_it_misses_can_be_recovered(shop, receiver):
    endpoint = shop.add(workspace="1")
    shop.answer(410)
    shop.sell(workspace="1")
    shop.sell(workspace="1")
    retry()
    assert (shop.endpoint.disabled, shop.states, len(receiver.received)) == (
        "gone",
        ["missed"] * 2,
        1,
    )
    assert [event.payload for event in disablings()] == [{"endpoint_id": endpoint.pk}]

    shop.answer(200)
    change(endpoint, endpoints.update_endpoint, active=True)
    change(endpoint, endpoints.recover, since=timezone.now() - timedelta(hours=1))
    drain()
    assert shop.states == ["delivered"] * 2


@pytest.mark.parametrize(("last_failure", "disabled"), [(1, "failing"), (4, "")])
def test_five_days_of_failing_disable_it_but_two_distant_blips_do_not(shop, last_failure, disabled):
    shop.add(workspace="1")
    since, latest = (Now() - timedelta(days=days) for days in (5.1, last_failure))
    change_rows(Endpoint, failures=1, failing_since=since, failed_at=latest)
    shop.answer(500)
    shop.sell(workspace="1")
    assert (shop.endpoint.disabled, len(disablings())) == (disabled, bool(disabled))


@pytest.mark.parametrize("ending", ["deleted", "disabled"])
def test_nothing_more_is_sent_once_it_is_gone_during_back_off(shop, receiver, ending):
    endpoint = shop.add()
    shop.answer(500)
    shop.sell()
    if ending == "deleted":
        change(endpoint, endpoints.delete_endpoint)
    else:
        change(endpoint, endpoints.update_endpoint, active=False)
    retry()
    assert (len(receiver.received), all_processed(OutboxJob), disablings()) == (1, True, [])


def test_a_receiver_that_is_down_is_spared_and_then_gets_everything_unaided(
    shop, receiver, processes
):
    shop.add()
    shop.answer(503)
    shop.sell(200, then_drain=False)
    drain("--only", "events")
    processes.worker(**GENERIC)
    wait_until(lambda: shop.endpoint.slowed)
    with unit_of_work("a"):  # As if those that were tried had reached their longest back-off.
        OutboxJob.objects.filter(state="scheduled").update(due_at=Now() + timedelta(days=1))
    assert len(receiver.received) < 20

    shop.answer(200)
    wait_until(lambda: set(shop.states) == {"delivered"})
    assert {each.json["number"] for each in receiver.received} == set(range(200))
    assert (shop.endpoint.failures, Throttle.objects.count()) == (0, 0)


def test_a_hanging_endpoint_with_a_backlog_does_not_hold_up_a_healthy_one(
    shop, receiver, processes
):
    release = Event()
    receiver.answer = lambda h: (h.path == "/hangs" and release.wait(60), h.reply(200))
    shop.add("/hangs", events=["old"])
    shop.add("/healthy", events=["new"])
    shop.sell(500, name="old", then_drain=False)
    shop.sell(50, name="new", then_drain=False)
    drain("--only", "events")
    processes.worker("--concurrency=8", **GENERIC)
    wait_until(lambda: shop.states.count("delivered") == 50, timeout=14)
    assert [each.path for each in receiver.received].count("/hangs") == 4
    release.set()


def test_an_endpoints_concurrency_and_rate_limits_hold_across_workers(shop, receiver, processes):
    log = {"/narrow": [], "/slow": []}

    def answer(handler):
        log[handler.path].append((time.monotonic(), 1))
        time.sleep(0.01)
        log[handler.path].append((time.monotonic(), -1))
        handler.reply(200)

    receiver.answer = answer
    shop.add("/narrow", concurrency=2)
    shop.add("/slow", rate_limit=20)
    shop.sell(40, then_drain=False)
    drain("--only", "events")
    processes.worker(**GENERIC, OUTBOX_LEASE=20)
    processes.worker(**GENERIC, OUTBOX_LEASE=20)
    wait_until(lambda: set(shop.states) == {"delivered"})
    assert max(accumulate(step for _, step in sorted(log["/narrow"]))) == 2
    assert max(log["/slow"])[0] - min(log["/slow"])[0] > 1.4


def test_rotating_secret_key_through_the_fallbacks_loses_nothing(shop, receiver, settings):
    shop.add()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new key", [settings.SECRET_KEY]
    shop.sell()
    call_command("webhooks_reseal", stdout=StringIO())
    settings.SECRET_KEY_FALLBACKS = []
    shop.sell()
    assert [verifies(each, shop.secret) for each in receiver.received] == [True, True]


def test_a_secret_that_cannot_be_decrypted_holds_its_deliveries(shop, receiver, settings, caplog):
    shop.add()
    lost, settings.SECRET_KEY = settings.SECRET_KEY, "a new key"
    shop.sell(3)
    assert (receiver.received, shop.endpoint.unsealable) == ([], True)
    assert {delivery.failures for delivery in everywhere(Delivery)} == {0}
    assert "SECRET_KEY_FALLBACKS" in caplog.text
    with pytest.raises(CommandError, match="No key"):
        call_command("webhooks_reseal")

    settings.SECRET_KEY_FALLBACKS = [lost]
    retry()
    assert (shop.states, shop.endpoint.unsealable) == (["delivered"] * 3, False)


def test_secrets_and_credentials_reach_the_receiver_and_nowhere_else(
    shop, receiver, cluster, caplog
):
    path = "/T0K3N-in-the-path-0123456789?key=in%20query"
    shop.add(url=receiver.url.replace("//", "//deploy:pa55word@") + path, secret="typed secret")
    receiver.answer = lambda h: h.reply(
        302, f"{h.path} {h.headers['Authorization']} typed secret".encode(), Location=h.path
    )
    shop.sell()
    basic = b64encode(b"deploy:pa55word").decode()
    assert (receiver.received[0].path, receiver.received[0].headers["authorization"]) == (
        path,
        f"Basic {basic}",
    )

    dump = subprocess.check_output([cluster.program("pg_dump"), url_of(connection.settings_dict)])
    assert only(Attempt).reply == "/***?key=*** Basic *** ***"
    for secret in ("T0K3N", "in%20query", "pa55word", basic, "typed secret"):
        assert secret not in dump.decode() + caplog.text


def test_after_a_transfer_nothing_about_the_scope_goes_to_the_former_owner(shop, receiver):
    shop.add("/of-the-workspace")
    shop.add("/of-the-scope", scope=7)
    shop.answer(500)
    shop.sell(scope=7)
    shop.sell(scope=8)
    receiver.received.clear()
    with unit_of_work("a", "b"):
        move_scope(7, "a", "b")
    shop.sell(workspace="b", scope=7)
    retry()
    assert [each.path for each in receiver.received] == ["/of-the-workspace"]  # About scope 8.
    moved = everywhere(Endpoint)[1]
    assert (moved.workspace, moved.disabled) == ("b", "moved")


def test_the_log_is_pruned_after_30_days_but_for_what_is_still_pending(shop):
    shop.add()
    shop.sell()
    shop.answer(500)
    shop.sell()
    change_rows(Message, created_at=Now() - timedelta(days=29))
    drain()
    assert shop.states == ["delivered", "pending"]
    change_rows(Message, created_at=Now() - timedelta(days=31))
    drain()
    assert (shop.states, {attempt.status for attempt in everywhere(Attempt)}) == (
        ["pending"],
        {500},
    )
