"""Send one delivery: load it, sign it, post it, and log the attempt."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils.module_loading import import_string

from outbox.batching import in_batches
from outbox.errors import RetryLater
from outbox.jobs import job
from outbox.retries import RetryPolicy
from webhooks import transport
from webhooks.models import Attempt, Delivery
from webhooks.sealing import unseal
from webhooks.signing import signature_headers

MINUTE, HOUR = 60, 3600
RETRIES = RetryPolicy(
    attempts=10,
    backoff=(5, MINUTE, 5 * MINUTE, HOUR / 2, 2 * HOUR, 6 * HOUR, 15 * HOUR, 24 * HOUR),
)


class Result(NamedTuple):
    delivery: Delivery
    reply: transport.Reply


@job(name="webhooks.deliver", timeout=transport.DEADLINE * 3, lane_limit=4)
def deliver(*, delivery_id: UUID) -> None:
    """An endpoint's failures go to its owner's delivery log. They never fail the job."""
    delivery = load(delivery_id)
    if delivery is None:
        return
    body = bytes(delivery.message.body)
    reply = transport.post(unseal(delivery.endpoint.sealed_url), _headers(delivery, body), body)
    if delay := record(Result(delivery, reply)):
        raise RetryLater(delay)


@in_batches
def load(ids: Sequence[UUID]) -> list[Delivery | None]:
    pending = Delivery.objects.filter(state=Delivery.State.PENDING, endpoint__active=True)
    found = pending.select_related("endpoint", "message").in_bulk(ids)
    return [found.get(delivery_id) for delivery_id in ids]


def _headers(delivery: Delivery, body: bytes) -> dict[str, str]:
    secret = unseal(delivery.endpoint.sealed_secret)
    headers = {"Content-Type": "application/json", "User-Agent": "forge-outbox"}
    if path := getattr(settings, "WEBHOOKS_EXTRA_HEADERS", None):
        headers |= import_string(path)(delivery, body, secret)
    return headers | signature_headers(str(delivery.pk), body, [secret])


@in_batches
def record(results: Sequence[Result]) -> list[float | None]:
    """Log the attempts, and return the seconds until each delivery's next one, if it has one."""
    surviving = Delivery.objects.select_for_update(no_key=True).order_by("pk")
    current = surviving.in_bulk([delivery.pk for delivery, _ in results])
    delays, attempts = [], []
    for sent, reply in results:
        delivery, delay = current.get(sent.pk), None
        if delivery:
            delivery.failures += not reply.ok
            delay = None if reply.ok else RETRIES.delay_after(delivery.failures)
            if delay is None:
                delivery.state = Delivery.State.DELIVERED if reply.ok else Delivery.State.FAILED
            attempts.append(
                Attempt(
                    workspace=delivery.workspace,
                    delivery=delivery,
                    status=reply.status,
                    error=reply.error,
                    reply=reply.body,
                    seconds=reply.seconds,
                )
            )
        delays.append(delay)
    Delivery.objects.bulk_update(current.values(), ["state", "failures"])
    Attempt.objects.bulk_create(attempts)
    return delays
