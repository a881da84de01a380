"""Turn events into inbox rows and mail. A host calls `notify` from a batch consumer."""

from collections.abc import Sequence

from notifications.audience import Audiences
from notifications.models import Message
from notifications.notices import Notice
from notifications.telling import tell, tell_watchers
from outbox.jobs import enqueue_many

__all__ = ["Notice", "notify"]


def notify(notices: Sequence[Notice]) -> None:
    """Tell everyone who should hear, and never the actor, once, however often it is called."""
    pairs = {
        message.pk: (notice, message) for notice in notices for message in [notice.as_message()]
    }
    for told in Message.objects.filter(pk__in=pairs).values_list("pk", flat=True):
        del pairs[told]
    fresh = sorted(pairs.values(), key=lambda pair: pair[1].created_at)
    if not fresh:
        return

    audiences = Audiences([notice for notice, _ in fresh])
    tellings, jobs = [], []
    for notice, message in fresh:
        recipients = audiences.of(notice)
        tellings.append((message, recipients))
        if notice.to_subscribers and notice.key[:2] in audiences.crowded:
            message.not_for = [str(user) for user in {*recipients, notice.event.actor_id} - {None}]
            jobs.append(tell_watchers.using(cause=notice.event).prepare(message_id=message.pk))
        elif not recipients:
            message.text = message.html = ""  # Keep no copy that nobody will read.
    audiences.save()
    Message.objects.bulk_create(message for message, _ in tellings)
    enqueue_many([*tell(tellings), *jobs])
