"""The current rows behind a batch of events, each kind read once and only if it is needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import prefetch_related_objects

from forge.accounts.models import Account
from forge.issues.models import Comment, Issue, Label
from forge.orgs.models import CHECK_ACCESS
from forge.pulls.models import PullRequest, Review, ReviewComment
from forge.repos.models import Release, Repository
from outbox.consumers import Envelope

R = TypeVar("R", Issue, Label, Release)


class Gone(Exception):
    """The event's subject has been deleted since, so the event is skipped."""


class Subjects:
    def __init__(self, events: Sequence[Envelope[Any]]) -> None:
        self._events = events

    def account(self, pk: int | str | None) -> Account | None:
        return self._accounts.get(int(pk or 0))

    def existing_account(self, pk: int | str) -> Account:
        if account := self.account(pk):
            return account
        raise Gone

    def repository(self, event: Envelope[Any]) -> Repository:
        repository = self._repositories.get(int(event.scope))
        if repository is None or str(repository.workspace_id) != event.workspace:
            raise Gone
        return repository

    def fork(self, event: Envelope[Any]) -> Repository:
        """An outsider's fork is no business of the upstream's once it has been made private."""
        fork = self._forks.get(event.payload.fork_id)
        if fork is None or (fork.private and not self.repository(event).private):
            raise Gone
        return fork

    def issue(self, event: Envelope[Any]) -> Issue:
        return self._in_repository(self.issues.get(event.payload.issue_id), event)

    def label(self, event: Envelope[Any]) -> Label:
        return self._in_repository(self._labels.get(event.payload.label_id), event)

    def release(self, event: Envelope[Any]) -> Release:
        return self._in_repository(self._releases.get(event.payload.release_id), event)

    def comment(self, event: Envelope[Any]) -> Comment:
        comment, issue = self._comments.get(event.payload.comment_id), self.issue(event)
        if comment is None or comment.issue_id != issue.pk:
            raise Gone
        comment.issue = issue
        return comment

    def pull(self, event: Envelope[Any]) -> PullRequest:
        issue = self.triaged_issue(event)
        pull = self._pulls[issue.pk]
        pull.issue = issue
        return pull

    def remark(self, event: Envelope[Any]) -> Any:
        """Return the event's review, or its comment on a line."""
        facts, pull = vars(event.payload), self.pull(event)
        remark = self._reviews.get(facts.get("review_id", 0)) or self._line_comments.get(
            facts.get("review_comment_id", 0)
        )
        if remark is None or remark.pull_id != pull.pk:
            raise Gone
        remark.pull = pull
        return remark

    def is_about_pull(self, event: Envelope[Any]) -> bool:
        issue = self.issues.get(vars(event.payload).get("issue_id", 0))
        return bool(issue and issue.is_pull)

    def _in_repository(self, row: R | None, event: Envelope[Any]) -> R:
        """A batch sees many workspaces, so this is what keeps a row with its own event."""
        repository = self.repository(event)
        if row is None or row.repository_id != repository.pk:
            raise Gone
        row.repository = repository
        return row

    @cached_property
    def issues(self) -> dict[int, Issue]:
        return Issue.objects.select_related("author").in_bulk(self._ids("issue_id"))

    def triaged_issue(self, event: Envelope[Any]) -> Issue:
        """Like `issue`, with its labels and assignees."""
        issue = self.issue(event)
        if not hasattr(issue, "_prefetched_objects_cache"):
            prefetch_related_objects(list(self.issues.values()), "labels", "assignees")
        return issue

    @cached_property
    def _accounts(self) -> dict[int, Account]:
        ids = self._ids("user_id") | self._ids("author_id") | self._ids("old_owner_id")
        for event in self._events:
            ids |= {int(event.workspace), event.actor_id}
        return Account.objects.in_bulk(ids - {None})

    @cached_property
    def _repositories(self) -> dict[int, Repository]:
        ids = {int(event.scope) for event in self._events if event.scope}
        return Repository.objects.select_related("workspace").in_bulk(ids)

    @cached_property
    def _forks(self) -> dict[int, Repository]:
        with CHECK_ACCESS():
            return Repository.objects.select_related("workspace").in_bulk(self._ids("fork_id"))

    @cached_property
    def _comments(self) -> dict[int, Comment]:
        return Comment.objects.select_related("author").in_bulk(self._ids("comment_id"))

    @cached_property
    def _labels(self) -> dict[int, Label]:
        return Label.objects.in_bulk(self._ids("label_id"))

    @cached_property
    def _releases(self) -> dict[int, Release]:
        return Release.objects.select_related("author").in_bulk(self._ids("release_id"))

    @cached_property
    def _pulls(self) -> dict[int, PullRequest]:
        pulls = PullRequest.objects.select_related("merged_by").prefetch_related(
            "requested_reviewers"
        )
        return pulls.in_bulk(self._ids("issue_id"), field_name="issue_id")

    @cached_property
    def _reviews(self) -> dict[int, Review]:
        return Review.objects.select_related("author").in_bulk(self._ids("review_id"))

    @cached_property
    def _line_comments(self) -> dict[int, ReviewComment]:
        return ReviewComment.objects.select_related("author").in_bulk(
            self._ids("review_comment_id")
        )

    def _ids(self, field: str) -> set[Any]:
        return {vars(event.payload).get(field) for event in self._events} - {None}
