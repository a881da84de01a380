from datetime import datetime

from outbox.events import Event


class IssueEvent(Event):
    issue_id: int


class IssueOpened(IssueEvent, type="issue.opened"):
    """An issue was opened."""


class IssueCommented(IssueEvent, type="issue.commented"):
    """Someone commented on an issue."""

    comment_id: int


class CommentDeleted(IssueEvent, type="issue.comment_deleted"):
    """A comment was deleted. Its text is left out: that is usually why it was deleted."""

    comment_id: int
    author_id: int | None
    created_at: datetime
