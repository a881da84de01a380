"""The second consumer: says what each event is called on GitHub, and what its body holds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from forge.consumers import webhook_bodies as body
from forge.consumers.subjects import Gone, Subjects
from forge.git.names import NO_OBJECT
from forge.issues import events as issues
from forge.orgs import events as orgs
from forge.pulls import events as pulls
from forge.repos import events as repos
from outbox.consumers import Envelope, batch_consumer
from outbox.events import Event
from webhooks.fanout import Webhook, fan_out


class As(NamedTuple):
    name: str
    action: str
    parts: Sequence[Callable[[Envelope[Any], Subjects], body.Json]] = ()


TRANSLATIONS: dict[type[Event], list[As]] = {
    orgs.MemberAdded: [As("organization", "member_added", [body.membership])],
    orgs.MemberRemoved: [As("organization", "member_removed", [body.membership])],
    repos.RepositoryCreated: [As("repository", "created")],
    repos.RepositoryEdited: [As("repository", "edited", [body.changes])],
    repos.RepositoryRenamed: [As("repository", "renamed", [body.old_name])],
    repos.RepositoryPrivatized: [As("repository", "privatized")],
    repos.RepositoryPublicized: [As("repository", "publicized")],
    repos.RepositoryTransferred: [As("repository", "transferred", [body.old_owner])],
    repos.RepositoryDeleted: [As("repository", "deleted", [body.deleted_repository])],
    repos.RepositoryForked: [As("fork", "", [body.forkee])],
    # GitHub's `watch` means a star. It has no event for watching, so `subscription` is our own.
    repos.RepositoryStarred: [As("star", "created", [body.starred_at]), As("watch", "started")],
    repos.RepositoryUnstarred: [As("star", "deleted", [body.not_starred])],
    repos.RepositoryWatched: [As("subscription", "created")],
    repos.RepositoryUnwatched: [As("subscription", "deleted")],
    repos.ReleaseCreated: [As("release", "created", [body.release])],
    repos.ReleasePublished: [As("release", "published", [body.release])],
    repos.ReleaseEdited: [As("release", "edited", [body.release, body.changes])],
    repos.ReleaseDeleted: [As("release", "deleted", [body.deleted_release])],
    issues.IssueOpened: [As("issues", "opened", [body.issue])],
    issues.IssueEdited: [As("issues", "edited", [body.issue, body.changes])],
    issues.IssueClosed: [As("issues", "closed", [body.issue])],
    issues.IssueReopened: [As("issues", "reopened", [body.issue])],
    issues.IssueAssigned: [As("issues", "assigned", [body.issue, body.assignee])],
    issues.IssueUnassigned: [As("issues", "unassigned", [body.issue, body.assignee])],
    issues.IssueLabeled: [As("issues", "labeled", [body.issue, body.label])],
    issues.IssueUnlabeled: [As("issues", "unlabeled", [body.issue, body.label])],
    issues.IssueCommented: [As("issue_comment", "created", [body.issue, body.comment])],
    issues.CommentEdited: [As("issue_comment", "edited", [body.issue, body.comment, body.changes])],
    issues.CommentDeleted: [As("issue_comment", "deleted", [body.issue, body.deleted_comment])],
    repos.Pushed: [
        As("push", "", [body.push]),
        As("create", "", [body.ref]),
        As("delete", "", [body.ref]),
    ],
    pulls.PullSynchronized: [
        As("pull_request", "synchronize", [body.numbered_pull, body.movement])
    ],
    pulls.PullReadyForReview: [As("pull_request", "ready_for_review", [body.numbered_pull])],
    pulls.PullConvertedToDraft: [As("pull_request", "converted_to_draft", [body.numbered_pull])],
    pulls.ReviewRequested: [
        As("pull_request", "review_requested", [body.numbered_pull, body.reviewer])
    ],
    pulls.ReviewRequestRemoved: [
        As("pull_request", "review_request_removed", [body.numbered_pull, body.reviewer])
    ],
    pulls.PullMerged: [As("pull_request", "closed", [body.numbered_pull])],
    pulls.PullReviewed: [As("pull_request_review", "submitted", [body.reviewed_pull, body.review])],
    pulls.PullReviewCommented: [
        As("pull_request_review_comment", "created", [body.reviewed_pull, body.line_comment])
    ],
    issues.LabelCreated: [As("label", "created", [body.label])],
    issues.LabelEdited: [As("label", "edited", [body.label, body.changes])],
    issues.LabelDeleted: [As("label", "deleted", [body.deleted_label])],
}


@batch_consumer(*TRANSLATIONS, name="forge.webhook_fanout")
def webhook_fanout(events: Sequence[Envelope[Event]]) -> None:
    subjects = Subjects(events)
    fan_out(
        [
            Webhook(event, translation.name, partial(_build, event, translation, subjects))
            for event in events
            for translation in _translate(event, subjects)
        ]
    )


def _translate(event: Envelope[Event], subjects: Subjects) -> list[As]:
    translations, facts = TRANSLATIONS[type(event.payload)], event.payload
    if isinstance(facts, repos.Pushed):
        applies = {
            "push": True,
            "create": facts.before == NO_OBJECT,
            "delete": facts.after == NO_OBJECT,
        }
        return [each for each in translations if applies[each.name]]
    if translations[0].name == "issues" and subjects.is_about_pull(event):
        [(_, action, [_, *parts])] = translations
        return [As("pull_request", action, [body.numbered_pull, *parts])]
    return translations


def _build(event: Envelope[Event], translation: As, subjects: Subjects) -> body.Json | None:
    fields: body.Json = {"action": translation.action} if translation.action else {}
    try:
        for part in translation.parts:
            fields |= part(event, subjects)
        repository = subjects.repository(event) if event.scope else None
    except Gone:
        return None
    owner, sender = subjects.account(event.workspace), subjects.account(event.actor_id)
    return fields | body.surroundings(owner, repository, sender)
