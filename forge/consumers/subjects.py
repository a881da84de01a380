"""The current rows behind a batch of events, each kind read once and only if it is needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from forge.accounts.models import Account
from forge.issues.models import Comment, Issue
from forge.repos.models import Repository
from outbox.consumers import Envelope


class Gone(Exception):
    """The event's subject has been deleted since, so the event is skipped."""


class Subjects:
    def __init__(self, events: Sequence[Envelope[Any]]) -> None:
        self._events = events

    def account(self, pk: int | str | None) -> Account | None:
        return self._accounts.get(int(pk or 0))

    def repository(self, event: Envelope[Any]) -> Repository:
        repository = self._repositories.get(int(event.scope))
        if repository is None or str(repository.workspace_id) != event.workspace:
            raise Gone
        return repository

    def issue(self, event: Envelope[Any]) -> Issue:
        issue, repository = self._issues.get(event.payload.issue_id), self.repository(event)
        if issue is None or issue.repository_id != repository.pk:
            raise Gone
        issue.repository = repository
        return issue

    def comment(self, event: Envelope[Any]) -> Comment:
        comment, issue = self._comments.get(event.payload.comment_id), self.issue(event)
        if comment is None or comment.issue_id != issue.pk:
            raise Gone
        comment.issue = issue
        return comment

    @cached_property
    def _accounts(self) -> dict[int, Account]:
        ids = self._ids("user_id") | self._ids("author_id")
        for event in self._events:
            ids |= {int(event.workspace), event.actor_id}
        return Account.objects.in_bulk(ids - {None})

    @cached_property
    def _repositories(self) -> dict[int, Repository]:
        ids = {int(event.scope) for event in self._events if event.scope}
        return Repository.objects.select_related("workspace").in_bulk(ids)

    @cached_property
    def _issues(self) -> dict[int, Issue]:
        return Issue.objects.select_related("author").in_bulk(self._ids("issue_id"))

    @cached_property
    def _comments(self) -> dict[int, Comment]:
        return Comment.objects.select_related("author").in_bulk(self._ids("comment_id"))

    def _ids(self, field: str) -> set[Any]:
        return {getattr(event.payload, field, None) for event in self._events} - {None}
