"""Send one email to one recipient, if they should still get it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model

from notifications import smtp
from notifications.composing import compose
from notifications.host import Reader, host, permitted
from notifications.models import Message, Preference, Reason, Subscription
from outbox.batching import in_batches
from outbox.jobs import job

# About three days, so that a wrong password or a dead server over a weekend sets nothing aside.
BACKOFF = [timedelta(minutes=minutes) for minutes in (0.2, 1, 5, 15, 60, 120, 240, 360)]


@job(
    name="notifications.send_email",
    attempts=20,
    backoff=BACKOFF,
    timeout=180,
    worker_limit=smtp.CONNECTIONS,
)
def send_email(*, message_id: UUID, user_id: str, reason: Reason) -> None:
    user_key = get_user_model()._meta.pk.to_python(user_id)
    if found := load((message_id, user_key, reason)):
        message, address = found
        smtp.send(compose(message, user_id, address, reason))


@in_batches
def load(wanted: Sequence[tuple[UUID, Any, Reason]]) -> list[tuple[Message, str] | None]:
    """Return each message with its address, or None if the mail is no longer to be sent."""
    stored = Message.objects.filter(pk__in={message_id for message_id, _, _ in wanted})
    messages = {message.pk: message for message in host().existing(list(stored))}
    user_ids = {user_id for _, user_id, _ in wanted}
    addresses, preferences = _addresses_of(user_ids), Preference.objects.in_bulk(user_ids)
    mutes = Subscription.objects.filter(
        user__in=user_ids,
        muted=True,
        workspace__in={message.workspace for message in messages.values()},
        thread__in={"", *(message.thread for message in messages.values())},
    )
    muted = set(mutes.values_list("user", "workspace", "scope", "thread"))
    readers = {
        (message_id, user_id): Reader(user_id, message.workspace, message.scope)
        for message_id, user_id, reason in wanted
        if (message := messages.get(message_id))
        and addresses.get(user_id)
        and preferences.get(user_id, Preference()).wants_mail(reason)
        and muted.isdisjoint(
            (user_id, message.workspace, message.scope, thread) for thread in ("", message.thread)
        )
    }
    allowed = permitted(set(readers.values()))
    return [
        (messages[message_id], addresses[user_id])
        if readers.get((message_id, user_id)) in allowed
        else None
        for message_id, user_id, _ in wanted
    ]


def _addresses_of(user_ids: set[Any]) -> dict[Any, str]:
    model = get_user_model()
    users = model._default_manager.filter(pk__in=user_ids)
    return {u.pk: getattr(u, model.get_email_field_name(), "") for u in users if u.is_active}
