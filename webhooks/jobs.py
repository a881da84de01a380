"""Send deliveries. Each endpoint is a lane, so its limits hold across workers and spare others."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import F, Q

from outbox.batching import in_batches
from outbox.consumers import Envelope
from outbox.errors import RetryLater
from outbox.jobs import PreparedJob, current_job, enqueue_many, job
from tenancy.transaction import unit_of_work
from webhooks import health, transport
from webhooks.host import host
from webhooks.log import record_attempts
from webhooks.models import DEFAULT_CONCURRENCY, Delivery, Endpoint
from webhooks.sealing import Unsealable
from webhooks.sending import Sent, send

logger = logging.getLogger(__name__)

REQUEUE_BATCH = 2000


@job(name="webhooks.deliver", timeout=3 * transport.DEADLINE, lane_limit=DEFAULT_CONCURRENCY)
def deliver(*, delivery_id: int) -> None:
    """An endpoint's failures go to its owner's delivery log. They never fail the job."""
    delivery = load(delivery_id)
    if delivery is None:
        return
    try:
        sent = send(delivery)
    except Unsealable as error:
        _hold(delivery.endpoint, error)
        raise RetryLater(health.LONGEST_PROBE_INTERVAL) from None
    if delay := (record_trouble if _is_troubled(sent) else record_routine)(sent):
        raise RetryLater(delay)


def job_for(delivery: Delivery, cause: Envelope[Any] | None = None) -> PreparedJob:
    """Keyed, so that enqueuing it again brings a delivery that is backing off forward."""
    options = deliver.using(
        key=delivery.pk, lane=delivery.endpoint_id, workspace=delivery.workspace, cause=cause
    )
    return options.prepare(delivery_id=delivery.pk)


@in_batches
def load(ids: Sequence[int]) -> list[Delivery | None]:
    pending = Delivery.objects.filter(state=Delivery.State.PENDING)
    found = pending.select_related("endpoint", "message").in_bulk(ids)
    endpoints = {delivery.endpoint for delivery in found.values()}
    closed = {each.pk for each in endpoints if each.disabled}
    for endpoint in _locked([each.pk for each in host().have_lost_access(endpoints)]):
        health.disable(endpoint, Endpoint.Disabled.NO_ACCESS)
        save(endpoint)
        closed.add(endpoint.pk)
    if closed:  # A fan-out can commit just after the endpoint is disabled.
        pending.filter(pk__in=ids, endpoint__in=closed).update(state=Delivery.State.MISSED)
    sendable = {pk: each for pk, each in found.items() if each.endpoint_id not in closed}
    return [sendable.get(pk) for pk in ids]


def record(attempts: Sequence[Sent]) -> list[float | None]:
    replies, troubled = defaultdict(list), set()
    for sent in attempts:
        replies[sent.delivery.endpoint_id].append(sent.reply)
        if _is_troubled(sent):
            troubled.add(sent.delivery.endpoint_id)
    endpoints = _locked(troubled)  # Before their deliveries, as everywhere.
    delays = record_attempts(attempts)
    for endpoint in endpoints:
        was_slowed = endpoint.slowed
        health.judge(endpoint, replies[endpoint.pk])
        save(endpoint)
        if was_slowed and endpoint.active and not endpoint.slowed:
            catch_up(endpoint, everything=False)
    return delays


# Trouble takes several queries an endpoint, and comes in thousands. The rest must not wait for it.
record_routine, record_trouble = in_batches(record), in_batches(record)


def _is_troubled(sent: Sent) -> bool:
    endpoint = sent.delivery.endpoint
    return not sent.reply.ok or bool(endpoint.failures) or endpoint.unsealable


def save(endpoint: Endpoint) -> None:
    """Save a locked endpoint, and give its lane the limits that follow from it."""
    endpoint.save()
    if endpoint.slowed:
        deliver.throttle(endpoint, concurrency=1, per_second=1 / health.probe_interval(endpoint))
    elif endpoint.active and (endpoint.rate_limit or endpoint.concurrency != DEFAULT_CONCURRENCY):
        deliver.throttle(endpoint, concurrency=endpoint.concurrency, per_second=endpoint.rate_limit)
    else:
        deliver.unthrottle(endpoint)


def catch_up(endpoint: Endpoint, *, everything: bool = True) -> None:
    """Have the endpoint's pending deliveries tried now."""
    options = requeue.using(workspace=endpoint.workspace)
    options.enqueue(endpoint_id=endpoint.pk, everything=everything)


@job(name="webhooks.requeue")
def requeue(*, endpoint_id: int, everything: bool, after: int = 0) -> None:
    """A delivery gets one free early try for each failure, unless it was asked to wait.

    Otherwise an endpoint that refuses one kind of event, and takes the rest, would use up
    days of attempts in seconds.
    """
    may_hurry = Q(failures__gt=F("hurried_after"))
    with unit_of_work(current_job().workspace):
        pending = Delivery.objects.filter(endpoint=endpoint_id, state=Delivery.State.PENDING)
        wanted = pending if everything else pending.filter(may_hurry | Q(failures=0))
        batch = list(wanted.filter(pk__gt=after).order_by("pk")[:REQUEUE_BATCH])
        hurried = pending.filter(may_hurry, pk__in=[each.pk for each in batch])
        hurried.update(hurried_after=F("failures"), failures=F("failures") - 1)
        enqueue_many(map(job_for, batch))
        if len(batch) == REQUEUE_BATCH:
            requeue.enqueue(endpoint_id=endpoint_id, everything=everything, after=batch[-1].pk)


def _hold(endpoint: Endpoint, error: Unsealable) -> None:
    logger.error("Deliveries to endpoint %d are held. %s", endpoint.pk, error)
    with unit_of_work(endpoint.workspace):
        for locked in _locked([endpoint.pk]):
            locked.unsealable = True
            save(locked)


def _locked(ids: Collection[int]) -> list[Endpoint]:
    return list(Endpoint.objects.filter(pk__in=ids).select_for_update(no_key=True).order_by("pk"))
