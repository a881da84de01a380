"""The first consumer: decides who takes part in a thread, and what they are told."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Min
from django.utils.html import format_html

from forge import markdown
from forge.consumers.subjects import Gone, Subjects
from forge.issues import events as issues
from forge.issues.models import Assignment, Comment
from forge.orgs.permissions import owners_of
from forge.payloads.formats import site_url
from forge.pulls import events as pulls
from forge.repos.events import ReleasePublished
from notifications.fanout import Notice, notify
from notifications.models import Reason
from outbox.consumers import Envelope, batch_consumer
from webhooks.events import EndpointDisabled
from webhooks.models import Endpoint

# What the actor did, and why that subscribes them. An edit or an assignment subscribes nobody
# but those whom it addresses, and tells only them.
ISSUE_NEWS: dict[type[issues.IssueEvent], tuple[str, Reason | None]] = {
    issues.IssueOpened: ("opened this", Reason.AUTHOR),
    issues.IssueCommented: ("commented", Reason.COMMENT),
    issues.IssueClosed: ("closed this", Reason.STATE_CHANGE),
    issues.IssueReopened: ("reopened this", Reason.STATE_CHANGE),
    pulls.PullMerged: ("merged this", Reason.STATE_CHANGE),
    pulls.PullReadyForReview: ("marked this ready for review", Reason.STATE_CHANGE),
    pulls.PullSynchronized: ("pushed to this", Reason.STATE_CHANGE),
    pulls.PullReviewed: ("reviewed this", Reason.COMMENT),
    pulls.PullReviewCommented: ("commented on a line", Reason.COMMENT),
    pulls.ReviewRequested: ("asked you for a review", None),
    issues.IssueAssigned: ("assigned you", None),
    issues.IssueEdited: ("mentioned you", None),
    issues.CommentEdited: ("mentioned you", None),
}


@batch_consumer(*ISSUE_NEWS, ReleasePublished, EndpointDisabled, name="forge.notifier")
def notifier(events: Sequence[Envelope[Any]]) -> None:
    writer, notices = NoticeWriter(events), []
    for event in events:
        with suppress(Gone):
            notices.append(writer.notice_for(event))
    notify(notices)


class NoticeWriter:
    def __init__(self, events: Sequence[Envelope[Any]]) -> None:
        self.subjects = Subjects(events)

    def notice_for(self, event: Envelope[Any]) -> Notice:
        if isinstance(event.payload, ReleasePublished):
            return self._about_release(event)
        if isinstance(event.payload, EndpointDisabled):
            return self._about_hook(event)
        return self._about_issue(event)

    def _about_issue(self, event: Envelope[Any]) -> Notice:
        facts, issue = vars(event.payload), self.subjects.issue(event)
        deed, actors_reason = ISSUE_NEWS[type(event.payload)]
        post: Any = self.subjects.comment(event) if "comment_id" in facts else issue
        if facts.keys() & {"review_id", "review_comment_id"}:
            post = self.subjects.remark(event)
            deed = post.get_state_display() if "review_id" in facts else f"{deed} of {post.path}"
        addressed = dict.fromkeys(facts.get("mentioned_ids", ()), Reason.MENTION)
        if "user_id" in facts:
            is_review = isinstance(event.payload, pulls.ReviewRequested)
            addressed[facts["user_id"]] = Reason.REVIEW_REQUESTED if is_review else Reason.ASSIGN
        if actors_reason and event.actor_id:
            addressed[event.actor_id] = actors_reason
        earlier = {
            user: why for user, why, at in self._taking_part[issue.pk] if at <= event.created_at
        }
        return Notice(
            event=event,
            thread=issue.thread,
            item=f"{post._meta.model_name} {post.pk}",
            place=str(issue.repository),
            title=f"{issue.title} (#{issue.number})",
            url=site_url(post.get_absolute_url()),
            participants=earlier,
            addressed=addressed,
            to_subscribers=actors_reason is not None,
            **self._wording(event, deed, post.body if "mentioned_ids" in facts else ""),
        )

    def _about_release(self, event: Envelope[ReleasePublished]) -> Notice:
        release = self.subjects.release(event)
        if release.draft:
            raise Gone
        return Notice(
            event=event,
            thread=release.thread,
            item=f"release {release.pk}",
            place=str(release.repository),
            title=f"Release {release}",
            url=site_url(release.get_absolute_url()),
            addressed=dict.fromkeys(event.payload.mentioned_ids, Reason.MENTION),
            **self._wording(event, f"released {release.tag_name}", release.body),
        )

    def _about_hook(self, event: Envelope[EndpointDisabled]) -> Notice:
        hook = Endpoint.objects.filter(
            workspace=event.workspace, pk=event.payload.endpoint_id
        ).first()
        if hook is None or hook.active:
            raise Gone
        owner = self.subjects.existing_account(event.workspace)
        place = str(self.subjects.repository(event) if event.scope else owner)
        thread = f"hooks/{hook.pk}"
        return Notice(
            event=event,
            thread=thread,
            place=place,
            title=f"The webhook to {hook.url} was disabled",
            url=site_url(page_of(place, thread)),
            text=f"{hook.get_disabled_display()} What it misses can be recovered for 30 days.",
            addressed=dict.fromkeys(owners_of(owner), Reason.OWNER),
            to_subscribers=False,
        )

    def _wording(self, event: Envelope[Any], deed: str, body: str) -> dict[str, Any]:
        sender = str(self.subjects.account(event.actor_id) or "ghost")
        lead = f"{sender} {deed}{':' if body else '.'}"
        html = format_html("<p>{}</p>{}", lead, markdown.render(body))
        return {"sender": sender, "text": f"{lead}\n\n{body}".strip(), "html": html}

    @cached_property
    def _taking_part(self) -> defaultdict[int, list[tuple[int, Reason, datetime]]]:
        """From the rows, because another worker may be handling the events that subscribed them."""
        found, people = self.subjects.issues, defaultdict(list)
        comments = Comment.objects.filter(issue__in=found, author__isnull=False)
        for issue_id, user, at in comments.values_list("issue", "author").annotate(
            Min("created_at")
        ):
            people[issue_id].append((user, Reason.COMMENT, at))
        for each in Assignment.objects.filter(issue__in=found):
            people[each.issue_id].append((each.user_id, Reason.ASSIGN, each.created_at))
        for issue in found.values():
            if issue.author_id:
                people[issue.pk].append((issue.author_id, Reason.AUTHOR, issue.created_at))
        return people


def page_of(place: str, thread: str) -> str:
    """Return the path of a thread's page, given its repository's or its organization's name."""
    if not thread.startswith("hooks/"):
        return f"/{place}/{thread.replace('pulls/', 'pull/')}"
    return f"/{place}/settings/{thread}/" if "/" in place else f"/organizations/{place}/{thread}/"
