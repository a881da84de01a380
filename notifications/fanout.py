"""Turn events into inbox rows and mail. A host calls `notify` from a batch consumer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import connections
from pydantic_core import to_json

from notifications.access import Reader, permitted
from notifications.jobs import send_email
from notifications.models import Message, Reason, Subscription
from outbox.consumers import Envelope
from outbox.jobs import enqueue_many
from tenancy.context import current_database

UPSERT_INBOX = """
    INSERT INTO notifications_notification AS old
        (workspace, scope, thread, user_id, title, url, reason, updated_at)
    SELECT workspace, scope, thread, user_id, title, url, reason, updated_at
    FROM json_populate_recordset(NULL::notifications_notification, %s)
    ORDER BY workspace, thread, user_id
    ON CONFLICT (workspace, thread, user_id) DO UPDATE
    SET title = excluded.title,
        url = excluded.url,
        reason = excluded.reason,
        updated_at = excluded.updated_at,
        state = 'unread'
    WHERE old.updated_at < excluded.updated_at
"""


@dataclass(frozen=True)
class Notice:
    """What to tell people about one event, in that event's workspace and scope."""

    event: Envelope[Any]
    thread: str
    title: str
    url: str
    text: str
    # Who takes part in the thread, and why, by user key. They are subscribed to it.
    participants: Mapping[Any, Reason] = field(default_factory=dict)

    @property
    def message_id(self) -> UUID:
        return self.event.derive_id(self.thread)

    def reader(self, user_id: Any) -> Reader:
        return Reader(user_id, self.event.workspace, self.event.scope)


def notify(notices: Sequence[Notice]) -> None:
    """Tell each thread's subscribers, never the actor, once, however often it is called."""
    told = Message.objects.filter(pk__in=[notice.message_id for notice in notices])
    told_ids = set(told.values_list("pk", flat=True))
    fresh = {n.message_id: n for n in notices if n.message_id not in told_ids}
    ordered = sorted(fresh.values(), key=lambda notice: notice.event.created_at)
    if not ordered:
        return
    audiences = _subscribe(ordered)
    allowed = permitted({n.reader(user_id) for n, users in audiences for user_id in users})

    inbox, jobs = {}, []
    for notice, users in audiences:
        mail = send_email.using(cause=notice.event)
        for user_id, reason in users.items():
            if notice.reader(user_id) in allowed:
                row = _columns(notice) | {"user_id": user_id, "reason": reason}
                row["updated_at"] = notice.event.created_at
                inbox[notice.event.workspace, notice.thread, user_id] = row
                jobs.append(
                    mail.prepare(message_id=notice.message_id, user_id=str(user_id), reason=reason)
                )
    Message.objects.bulk_create(
        Message(id=n.message_id, text=n.text, **_columns(n)) for n in ordered
    )
    with connections[current_database()].cursor() as cursor:
        cursor.execute(UPSERT_INBOX, [to_json(list(inbox.values())).decode()])
    enqueue_many(jobs)


def _subscribe(notices: Sequence[Notice]) -> list[tuple[Notice, dict[Any, Reason]]]:
    """Subscribe the participants, and return who was subscribed as of each notice."""
    existing = Subscription.objects.filter(
        workspace__in={notice.event.workspace for notice in notices},
        thread__in={notice.thread for notice in notices},
    )
    subscribers: defaultdict[tuple[str, str], dict[Any, Reason]] = defaultdict(dict)
    for each in existing:
        subscribers[each.workspace, each.thread][each.user_id] = Reason(each.reason)

    audiences, new = [], []
    for notice in notices:
        event = notice.event
        users = subscribers[event.workspace, notice.thread]
        for user_id, reason in notice.participants.items():
            if user_id not in users:
                users[user_id] = reason
                new.append(
                    Subscription(
                        workspace=event.workspace,
                        scope=event.scope,
                        thread=notice.thread,
                        user_id=user_id,
                        reason=reason,
                    )
                )
        audiences.append(
            (notice, {key: why for key, why in users.items() if key != event.actor_id})
        )
    Subscription.objects.bulk_create(new, ignore_conflicts=True)
    return audiences


def _columns(notice: Notice) -> dict[str, Any]:
    return {
        "workspace": notice.event.workspace,
        "scope": notice.event.scope,
        "thread": notice.thread,
        "title": notice.title,
        "url": notice.url,
    }
