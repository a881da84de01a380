"""`mentioned_ids` is who the text newly mentioned at that moment. Later edits cannot change it."""

from datetime import datetime

from outbox.events import Event


class IssueEvent(Event):
    issue_id: int


class IssueOpened(IssueEvent, type="issue.opened"):
    """An issue was opened."""

    mentioned_ids: tuple[int, ...] = ()


class IssueEdited(IssueEvent, type="issue.edited"):
    """Its title or its body changed. `old` has the former value of each that did."""

    old: dict[str, str]
    mentioned_ids: tuple[int, ...] = ()


class IssueClosed(IssueEvent, type="issue.closed"):
    """It was closed."""


class IssueReopened(IssueEvent, type="issue.reopened"):
    """It was reopened."""


class IssueAssigned(IssueEvent, type="issue.assigned"):
    """One person was assigned to it."""

    user_id: int


class IssueUnassigned(IssueEvent, type="issue.unassigned"):
    """One person is no longer assigned to it."""

    user_id: int


class IssueLabeled(IssueEvent, type="issue.labeled"):
    """One label was put on it."""

    label_id: int


class IssueUnlabeled(IssueEvent, type="issue.unlabeled"):
    """One label was taken off it."""

    label_id: int


class IssueCommented(IssueEvent, type="issue.commented"):
    """Someone commented on it."""

    comment_id: int
    mentioned_ids: tuple[int, ...] = ()


class CommentEdited(IssueEvent, type="issue.comment_edited"):
    """A comment changed. `old` has its former body."""

    comment_id: int
    old: dict[str, str]
    mentioned_ids: tuple[int, ...] = ()


class CommentDeleted(IssueEvent, type="issue.comment_deleted"):
    """A comment was deleted. Its text is left out: that is usually why it was deleted."""

    comment_id: int
    author_id: int | None
    created_at: datetime


class LabelCreated(Event, type="label.created"):
    """A label was created."""

    label_id: int


class LabelEdited(Event, type="label.edited"):
    """A label changed. `old` has the former value of each field that did."""

    label_id: int
    old: dict[str, str]


class LabelDeleted(Event, type="label.deleted"):
    """A label was deleted, and so taken off its issues."""

    label_id: int
    name: str
    color: str
    description: str
