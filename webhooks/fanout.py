"""Turn events into deliveries. A host calls `fan_out` from a batch consumer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from uuid import UUID, uuid5

from django.db.models import Q
from django.db.models.functions import Now
from pydantic_core import to_json

from outbox.consumers import Envelope
from outbox.jobs import enqueue_many
from webhooks.jobs import job_for
from webhooks.models import LOG_LIFETIME, Delivery, Endpoint, Message


class Webhook(NamedTuple):
    """What to send about one event. It goes only to endpoints of that event's workspace."""

    event: Envelope[Any]
    name: str
    # Called only if an endpoint wants it. It returns None if the subject is gone.
    build: Callable[[], object | None]
    # Endpoints with one of these scopes get it, as do those with none. Default: the event's.
    scopes: Sequence[str] | None = None

    def message_id(self) -> UUID:
        return self.event.derive_id(self.name)


def fan_out(webhooks: Sequence[Webhook]) -> None:
    """Make one delivery, and its job, for each webhook and endpoint, however often it is called."""
    matches = _match(webhooks)
    if not matches:
        return
    sent = Message.objects.filter(pk__in=[webhook.message_id() for webhook, _ in matches])
    seen = set(sent.values_list("pk", flat=True))

    messages, deliveries = [], []
    for webhook, endpoints in matches:
        event, message_id = webhook.event, webhook.message_id()
        if message_id in seen or (body := webhook.build()) is None:
            continue
        seen.add(message_id)
        message = Message(message_id, event.workspace, event.scope, webhook.name, to_json(body))
        messages.append(message)
        deliveries += [(_delivery(message, endpoint), event) for endpoint in endpoints]
    Message.objects.bulk_create(messages)
    Delivery.objects.bulk_create(delivery for delivery, _ in deliveries)
    enqueue_many(job_for(each, event) for each, event in deliveries if each.endpoint.active)


def _delivery(message: Message, endpoint: Endpoint) -> Delivery:
    return Delivery(
        workspace=message.workspace,
        guid=uuid5(message.pk, str(endpoint.pk)),
        endpoint=endpoint,
        message=message,
        state=Delivery.State.PENDING if endpoint.active else Delivery.State.MISSED,
    )


def _match(webhooks: Sequence[Webhook]) -> list[tuple[Webhook, list[Endpoint]]]:
    """A batch spans tenants, so the workspace is always part of the match."""
    places = [_places(webhook) for webhook in webhooks]
    candidates = Endpoint.objects.filter(
        Q(disabled="") | Q(disabled_at__gt=Now() - LOG_LIFETIME),  # To log what they miss.
        workspace__in={workspace for each in places for workspace, _ in each},
        scope__in={scope for each in places for _, scope in each},
    )
    by_place = defaultdict(list)
    for endpoint in candidates.only("workspace", "scope", "events", "disabled"):
        by_place[endpoint.workspace, endpoint.scope].append(endpoint)

    matches = []
    for webhook, its_places in zip(webhooks, places, strict=True):
        endpoints = [e for place in its_places for e in by_place[place] if e.wants(webhook.name)]
        if endpoints:
            matches.append((webhook, endpoints))
    return matches


def _places(webhook: Webhook) -> set[tuple[str, str]]:
    scopes = [webhook.event.scope] if webhook.scopes is None else webhook.scopes
    return {(webhook.event.workspace, scope) for scope in ["", *scopes]}
