"""Send one email to one recipient."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from notifications.access import Reader, permitted
from notifications.models import Message, Reason
from outbox.batching import in_batches
from outbox.jobs import job


@job(name="notifications.send_email", timeout=120, lane_limit=4)
def send_email(*, message_id: UUID, user_id: str, reason: Reason) -> None:
    found = load((message_id, get_user_model()._meta.pk.to_python(user_id)))
    if found is None:
        return
    message, address = found
    EmailMessage(
        subject=" ".join(message.title.split()),
        body=render_to_string("notifications/email.txt", {"message": message, "reason": reason}),
        to=[address],
        headers={
            "Message-ID": f"<{message.pk}.{user_id}@notifications>",
            "Auto-Submitted": "auto-generated",
        },
    ).send()


@in_batches
def load(wanted: Sequence[tuple[UUID, Any]]) -> list[tuple[Message, str] | None]:
    """Return each message with its address, or None if the user may no longer see it."""
    user_model = get_user_model()
    messages = Message.objects.in_bulk({message_id for message_id, _ in wanted})
    users = user_model._default_manager.in_bulk({user_id for _, user_id in wanted})
    readers = {
        (message_id, user_id): Reader(user_id, message.workspace, message.scope)
        for message_id, user_id in wanted
        if (message := messages.get(message_id)) and user_id in users and users[user_id].is_active
    }
    allowed = permitted(readers.values())
    results: list[tuple[Message, str] | None] = []
    for message_id, user_id in wanted:
        address = getattr(users.get(user_id), user_model.get_email_field_name(), "")
        wanted_still = address and readers.get((message_id, user_id)) in allowed
        results.append((messages[message_id], address) if wanted_still else None)
    return results
