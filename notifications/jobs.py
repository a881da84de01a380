"""Imported at start-up, which declares this app's jobs and chores."""

from datetime import timedelta

from django.db.models import Exists, OuterRef

from notifications.models import Message
from notifications.sending import send_email
from notifications.telling import tell_watchers
from outbox._queue import conf
from outbox.capabilities import WORK
from outbox.housekeeping import chore, delete_older_than
from outbox.models import OutboxJob

__all__ = ["send_email", "tell_watchers"]


@chore(name="notifications.prune_messages")
def prune_messages() -> bool:
    """A message is kept while its event could be replayed, or its mail could be retried."""
    lifetime = timedelta(days=7, seconds=conf.retention_seconds())
    unsent = OutboxJob.objects.filter(event_id=OuterRef("event_id"), processed_at=None)
    with WORK():
        return delete_older_than(lifetime, Message.objects.filter(~Exists(unsent)))
