"""The first consumer: decides who takes part in a thread, and what they are told."""

from collections.abc import Sequence
from contextlib import suppress

from forge.consumers.subjects import Gone, Subjects
from forge.issues.events import IssueCommented, IssueEvent, IssueOpened
from forge.payloads.formats import site_url
from notifications.fanout import Notice, notify
from notifications.models import Reason
from outbox.consumers import Envelope, batch_consumer


@batch_consumer(IssueOpened, IssueCommented, name="forge.notifier")
def notifier(events: Sequence[Envelope[IssueEvent]]) -> None:
    subjects = Subjects(events)
    notices = []
    for event in events:
        with suppress(Gone):
            notices.append(_notice(event, subjects))
    notify(notices)


def _notice(event: Envelope[IssueEvent], subjects: Subjects) -> Notice:
    issue = subjects.issue(event)
    post = subjects.comment(event) if isinstance(event.payload, IssueCommented) else issue
    verb = "opened this issue" if post is issue else "commented"
    participants = {post.author_id: Reason.COMMENT, issue.author_id: Reason.AUTHOR}
    participants.pop(None, None)
    return Notice(
        event=event,
        thread=f"issue-{issue.pk}",
        title=f"[{issue.repository}] {issue.title} (#{issue.number})",
        url=site_url(post.get_absolute_url()),
        text=f"{post.author or 'ghost'} {verb}:\n\n{post.body}",
        participants=participants,
    )
