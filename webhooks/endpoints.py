"""What an endpoint's owner can do. Call these inside a unit of work, once you have authorized it.

Bad input raises a ValidationError that is keyed by field. An endpoint that has been deleted
meanwhile raises Http404.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any
from uuid import uuid4

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone
from pydantic_core import to_json

from outbox.jobs import enqueue_many
from tenancy.workspaces import Keyed, key_of
from webhooks import health, jobs, signing
from webhooks.destinations import Destination
from webhooks.host import Place, host
from webhooks.log import delete_deliveries
from webhooks.models import DEFAULT_CONCURRENCY, SLOW_AFTER_FAILURES, Delivery, Endpoint, Message
from webhooks.sealing import Unsealable, seal, unseal

MAX_ENDPOINTS = 20  # In one place.
MAX_PATTERNS = 100
MAX_CONCURRENCY = 16
MAX_RATE = 1000
MAX_SECRET_LENGTH = 256
ROTATION_OVERLAP = timedelta(hours=24)


def create_endpoint(
    place: Place,
    destination: Destination,
    *,
    actor: Keyed | None = None,
    events: Sequence[str] = ("*",),
    secret: str = "",
    active: bool = True,
    concurrency: int = DEFAULT_CONCURRENCY,
    rate_limit: int | None = None,
) -> tuple[Endpoint, str]:
    """Return the endpoint, which is sent a ping, and its secret. Show that once."""
    host().hold(place)
    if place.endpoints().count() >= MAX_ENDPOINTS:
        raise ValidationError({"url": f"There are already {MAX_ENDPOINTS} endpoints here."})
    secret = _checked_secret(secret)
    endpoint = Endpoint(**place.keys, events=_checked_patterns(events), sealed_secret=seal(secret))
    _set_limits(endpoint, concurrency, rate_limit)
    _set_destination(endpoint, destination, actor)
    if not active:
        endpoint.disabled, endpoint.disabled_at = Endpoint.Disabled.BY_OWNER, timezone.now()
    jobs.save(endpoint)
    if active:
        ping(endpoint, actor=actor)
    return endpoint, secret


def update_endpoint(
    endpoint: Endpoint,
    *,
    actor: Keyed | None = None,
    destination: Destination | None = None,
    events: Sequence[str] | None = None,
    active: bool | None = None,
    limits: tuple[int, int | None] | None = None,
) -> None:
    """Change what is given. `limits` is the concurrency, and the requests a second or None."""
    _lock(endpoint)
    if events is not None:
        endpoint.events = _checked_patterns(events)
    if limits:
        _set_limits(endpoint, *limits)
    if destination:
        _set_destination(endpoint, destination, actor)
        jobs.catch_up(endpoint)
    if active and endpoint.disabled:
        orphaned = endpoint.disabled in (Endpoint.Disabled.NO_ACCESS, Endpoint.Disabled.MOVED)
        endpoint.disabled, endpoint.disabled_at = "", None
        _start_afresh(endpoint, actor if orphaned else None)
    elif active is False:
        health.disable(endpoint, Endpoint.Disabled.BY_OWNER)
    jobs.save(endpoint)


def rotate_secret(endpoint: Endpoint, *, secret: str = "", overlap: bool = True) -> str:
    """Return the new secret. With `overlap`, the old one also signs for a day."""
    _lock(endpoint)
    secret = _checked_secret(secret)
    try:
        if unseal(endpoint.sealed_secret) == secret:
            return secret
    except Unsealable:
        overlap = False
    endpoint.sealed_old_secret = endpoint.sealed_secret if overlap else ""
    endpoint.old_secret_until = timezone.now() + ROTATION_OVERLAP if overlap else None
    endpoint.sealed_secret, endpoint.unsealable = seal(secret), False
    jobs.save(endpoint)
    return secret


def delete_endpoint(endpoint: Endpoint) -> None:
    _lock(endpoint, no_key=False)
    delete_deliveries(endpoint.deliveries.all())
    jobs.deliver.unthrottle(endpoint)
    endpoint.delete()


def ping(endpoint: Endpoint, *, actor: Any = None) -> Delivery:
    _lock(endpoint)
    _require_active(endpoint)
    keys = {"workspace": endpoint.workspace}
    body = to_json(host().ping_body(endpoint, actor))
    message = Message.objects.create(
        **keys, id=uuid4(), scope=endpoint.scope, name="ping", body=body
    )
    delivery = Delivery.objects.create(**keys, guid=uuid4(), endpoint=endpoint, message=message)
    _hurry(delivery)
    return delivery


def redeliver(delivery: Delivery) -> None:
    """Send it again, with the same id and bytes, and a fresh set of attempts."""
    _lock(delivery.endpoint)
    _require_active(delivery.endpoint)
    _reopen(Delivery.objects.filter(pk=delivery.pk))
    _hurry(delivery)


def recover(endpoint: Endpoint, *, since: datetime) -> int:
    """Send again all that failed or was missed since then, and return how many that is."""
    _lock(endpoint)
    _require_active(endpoint)
    lost = endpoint.deliveries.filter(state__in=[Delivery.State.FAILED, Delivery.State.MISSED])
    count = _reopen(lost.filter(created_at__gte=since))
    jobs.catch_up(endpoint)
    return count


def require_known_events(patterns: Iterable[str], also: Iterable[str] = ()) -> None:
    """Refuse a filter that matches none of the host's event names, if it has any: it is a typo."""
    if offered := host().event_names():
        names = [name.lower() for name in (*offered, *also)]
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern.strip().lower()) for name in names):
                raise ValidationError({"events": f"No event matches {pattern[:50]}."})


def _hurry(delivery: Delivery) -> None:
    """Someone is watching, and has probably just mended the endpoint, so probe it soon."""
    endpoint = delivery.endpoint
    if endpoint.slowed:
        endpoint.failures = SLOW_AFTER_FAILURES
        jobs.save(endpoint)
    enqueue_many([jobs.job_for(delivery)])


def _reopen(deliveries: QuerySet[Delivery]) -> int:
    return deliveries.update(
        state=Delivery.State.PENDING,
        failures=0,
        hurried_after=0,
        redelivered=True,
        next_attempt_at=None,
    )


def _lock(endpoint: Endpoint, *, no_key: bool = True) -> None:
    try:
        endpoint.refresh_from_db(from_queryset=Endpoint.objects.select_for_update(no_key=no_key))
    except Endpoint.DoesNotExist:
        raise Http404("The endpoint has been deleted.") from None


def _require_active(endpoint: Endpoint) -> None:
    if endpoint.disabled:
        raise ValidationError({"active": "The endpoint is disabled. Enable it first."})


def _set_destination(endpoint: Endpoint, destination: Destination, actor: Keyed | None) -> None:
    endpoint.url, endpoint.sealed_url = destination.masked, seal(destination.url)
    _start_afresh(endpoint, actor)


def _start_afresh(endpoint: Endpoint, actor: Keyed | None) -> None:
    health.forgive(endpoint)
    if actor is not None:
        endpoint.creator_id = key_of(actor)


def _set_limits(endpoint: Endpoint, concurrency: int, rate_limit: int | None) -> None:
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise ValidationError({"concurrency": f"Choose from 1 to {MAX_CONCURRENCY}."})
    if rate_limit is not None and not 1 <= rate_limit <= MAX_RATE:
        raise ValidationError({"rate_limit": f"Choose from 1 to {MAX_RATE:,}, or no limit."})
    endpoint.concurrency, endpoint.rate_limit = concurrency, rate_limit


def _checked_patterns(events: Sequence[str]) -> list[str]:
    patterns = list(dict.fromkeys(event.strip().lower() for event in events))
    if not 0 < len(patterns) <= MAX_PATTERNS:
        raise ValidationError({"events": f"Choose from 1 to {MAX_PATTERNS} events."})
    for pattern in patterns:
        if not re.fullmatch(r"[\w.:*-]{1,200}", pattern):
            raise ValidationError({"events": f"{pattern[:50]!r} is not the name of an event."})
    return patterns


def _checked_secret(secret: str) -> str:
    if not secret:
        return signing.new_secret()
    if len(secret) > MAX_SECRET_LENGTH or not secret.isprintable():
        message = f"A secret is at most {MAX_SECRET_LENGTH} printable characters."
        raise ValidationError({"secret": message})
    try:
        usable = bool(signing.key_of(secret))
    except ValueError:
        usable = False
    if not usable:
        raise ValidationError({"secret": f"What follows {signing.PREFIX} must be base64."})
    return secret
