"""The second consumer: says what each event is called on GitHub, and builds its body."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from forge.accounts.models import Account
from forge.consumers.subjects import Gone, Subjects
from forge.issues.events import CommentDeleted, IssueCommented, IssueOpened
from forge.issues.models import Comment
from forge.orgs.events import MemberAdded
from forge.payloads.accounts import membership_json, optional_user_json, organization_json
from forge.payloads.issues import comment_json, issue_json
from forge.payloads.repos import repository_json
from forge.repos.events import RepositoryCreated
from forge.repos.models import Repository
from outbox.consumers import Envelope, batch_consumer
from outbox.events import Event
from webhooks.fanout import Webhook, fan_out

Json = dict[str, Any]


class Translation(NamedTuple):
    name: str
    action: str
    fields: Callable[[Envelope[Any], Subjects], Json] = lambda event, subjects: {}


def _issue(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"issue": issue_json(subjects.issue(event))}


def _comment(event: Envelope[Any], subjects: Subjects) -> Json:
    return _issue(event, subjects) | {"comment": comment_json(subjects.comment(event))}


def _deleted_comment(event: Envelope[CommentDeleted], subjects: Subjects) -> Json:
    facts = event.payload
    remains = Comment(
        pk=facts.comment_id,
        issue=subjects.issue(event),
        created_at=facts.created_at,
        updated_at=event.created_at,
    )
    author = optional_user_json(subjects.account(facts.author_id))
    return _issue(event, subjects) | {"comment": {**comment_json(remains), "user": author}}


def _membership(event: Envelope[MemberAdded], subjects: Subjects) -> Json:
    organization, user = subjects.account(event.workspace), subjects.account(event.payload.user_id)
    if organization is None or user is None:
        raise Gone
    return {"membership": membership_json(organization, user, event.payload.role)}


TRANSLATIONS: dict[type[Event], Translation] = {
    MemberAdded: Translation("organization", "member_added", _membership),
    RepositoryCreated: Translation("repository", "created"),
    IssueOpened: Translation("issues", "opened", _issue),
    IssueCommented: Translation("issue_comment", "created", _comment),
    CommentDeleted: Translation("issue_comment", "deleted", _deleted_comment),
}


@batch_consumer(*TRANSLATIONS, name="forge.webhook_fanout")
def webhook_fanout(events: Sequence[Envelope[Event]]) -> None:
    subjects = Subjects(events)
    webhooks = []
    for event in events:
        translation = TRANSLATIONS[type(event.payload)]
        webhooks.append(
            Webhook(event, translation.name, partial(_body, event, translation, subjects))
        )
    fan_out(webhooks)


def _body(event: Envelope[Event], translation: Translation, subjects: Subjects) -> Json | None:
    try:
        fields = translation.fields(event, subjects)
        repository = subjects.repository(event) if event.scope else None
    except Gone:
        return None
    owner, sender = subjects.account(event.workspace), subjects.account(event.actor_id)
    return {"action": translation.action, **fields, **surroundings(owner, repository, sender)}


def surroundings(
    owner: Account | None, repository: Repository | None, sender: Account | None
) -> Json:
    """Return the fields that every body ends with."""
    fields: Json = {"repository": repository_json(repository)} if repository else {}
    if owner and owner.is_organization:
        fields["organization"] = organization_json(owner)
    return fields | {"sender": optional_user_json(sender)}
