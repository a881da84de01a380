"""How an endpoint's replies change its standing, and when a delivery is tried again."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from time import time

from django.utils import timezone

from outbox._queue.retries import RetryPolicy
from outbox.events import publish
from webhooks.events import EndpointDisabled
from webhooks.models import SLOW_AFTER_FAILURES, Delivery, Endpoint
from webhooks.transport import Reply

MINUTE, HOUR = 60, 3600
RETRIES = RetryPolicy(
    attempts=10,
    backoff=(5, MINUTE, 5 * MINUTE, HOUR / 2, 2 * HOUR, 6 * HOUR, 15 * HOUR, 24 * HOUR),
)
LONGEST_RETRY_AFTER = 6 * HOUR
LONGEST_PROBE_INTERVAL = MINUTE
DISABLE_AFTER = timedelta(days=5)
# Failures further apart than any two attempts say nothing about the time between them.
FORGET_AFTER = timedelta(days=2)


def delay_after(failures: int, reply: Reply) -> float | None:
    """Return the seconds until a delivery's next attempt, or None if it has had its last."""
    delay = RETRIES.delay_after(failures)
    return delay and max(delay, min(_retry_after(reply), LONGEST_RETRY_AFTER))


def _retry_after(reply: Reply) -> float:
    asked = reply.headers.get("retry-after", "").strip()
    with suppress(ValueError, OverflowError):
        return (
            int(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time()
        )
    return 0


def probe_interval(endpoint: Endpoint) -> float:
    """Return the seconds between requests to a slowed endpoint."""
    if endpoint.unsealable:
        return LONGEST_PROBE_INTERVAL
    doublings = min(endpoint.failures - SLOW_AFTER_FAILURES, 10)
    return float(min(2**doublings, LONGEST_PROBE_INTERVAL))


def judge(endpoint: Endpoint, replies: Sequence[Reply]) -> None:
    """Update a locked endpoint's fields, which the caller then saves."""
    now = timezone.now()
    endpoint.unsealable = False
    if any(reply.status == 410 for reply in replies):
        disable(endpoint, Endpoint.Disabled.GONE)
    elif any(reply.ok for reply in replies):
        forgive(endpoint)
    else:
        if (
            not (endpoint.failing_since and endpoint.failed_at)
            or now - endpoint.failed_at > FORGET_AFTER
        ):
            endpoint.failing_since = now
        endpoint.failures += len(replies)
        endpoint.failed_at = now
        if now - endpoint.failing_since > DISABLE_AFTER:
            disable(endpoint, Endpoint.Disabled.FAILING)


def forgive(endpoint: Endpoint) -> None:
    endpoint.failures, endpoint.unsealable = 0, False
    endpoint.failing_since = endpoint.failed_at = None


def disable(endpoint: Endpoint, reason: Endpoint.Disabled) -> None:
    """What was waiting becomes missed, and can be recovered once the endpoint is enabled."""
    if endpoint.disabled:
        return
    endpoint.disabled, endpoint.disabled_at = reason, timezone.now()
    waiting = endpoint.deliveries.filter(state=Delivery.State.PENDING)
    waiting.update(state=Delivery.State.MISSED, next_attempt_at=None)
    if reason not in (Endpoint.Disabled.BY_OWNER, Endpoint.Disabled.MOVED):
        event = EndpointDisabled(endpoint_id=endpoint.pk)
        publish(event, workspace=endpoint.workspace, scope=endpoint.scope or None)
