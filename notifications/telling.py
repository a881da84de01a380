"""Put messages into inboxes, and prepare their mail."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef

from notifications.host import Reader, permitted
from notifications.models import Message, Preference, Reason, Subscription
from notifications.queries import UPSERT_INBOX, upsert
from notifications.sending import send_email
from outbox.jobs import Cause, PreparedJob, current_job, enqueue_many, job
from tenancy.transaction import unit_of_work

WATCHERS_AT_A_TIME = 2500


def tell(tellings: Sequence[tuple[Message, Mapping[Any, str]]]) -> list[PreparedJob]:
    """Take each message, oldest first, with its recipients' reasons. Return the jobs to enqueue."""
    users = {user for _, recipients in tellings for user in recipients}
    choosy = Preference.objects.exclude(email=Preference.Email.ALL).in_bulk(users)
    inbox, jobs = {}, []
    for message, recipients in tellings:
        shared = {name: getattr(message, name) for name in ("workspace", "scope", "thread")}
        key = tuple(shared.values())
        shared |= {"place": message.place, "title": message.title, "url": message.url}
        shared["updated_at"] = message.created_at
        mail = send_email.using(cause=_cause_of(message))
        for user, reason in recipients.items():
            inbox[key, user] = shared | {"user_id": user, "reason": reason}
            if user not in choosy or choosy[user].wants_mail(reason):
                jobs.append(
                    mail.prepare(message_id=message.pk, user_id=str(user), reason=Reason(reason))
                )
    upsert(UPSERT_INBOX, inbox.values())
    return jobs


@job(name="notifications.tell_watchers", worker_limit=1)
def tell_watchers(*, message_id: UUID) -> None:
    """The bookmark moves in the same transaction, so a repeated run tells nobody twice."""
    with unit_of_work(current_job().workspace):
        unfinished = Message.objects.filter(pk=message_id, not_for__isnull=False)
        message = unfinished.select_for_update().first()
        if message is None:
            return
        watchers = _next_watchers(message)
        allowed = permitted([Reader(user, message.workspace, message.scope) for user in watchers])
        jobs = tell([(message, {reader.user_id: Reason.SUBSCRIBED for reader in allowed})])
        if len(watchers) == WATCHERS_AT_A_TIME:
            message.told_up_to = str(watchers[-1])
            jobs.append(
                tell_watchers.using(cause=_cause_of(message)).prepare(message_id=message_id)
            )
        else:
            message.not_for = None
        message.save(update_fields=["not_for", "told_up_to"])
        enqueue_many(jobs)


def _next_watchers(message: Message) -> list[Any]:
    in_scope = Subscription.objects.filter(workspace=message.workspace, scope=message.scope)
    muting = in_scope.filter(thread=message.thread, muted=True, user=OuterRef("user"))
    watchers = in_scope.filter(~Exists(muting), thread="", muted=False)
    if message.told_up_to:
        watchers = watchers.filter(user__gt=message.told_up_to)
    remaining = watchers.exclude(user__in=message.not_for or ()).order_by("user_id")
    return list(remaining.values_list("user", flat=True)[:WATCHERS_AT_A_TIME])


def _cause_of(message: Message) -> Cause:
    return Cause(message.event_id, message.workspace, message.scope)
