"""The current rows behind a batch of events, each kind read once and only if it is needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import prefetch_related_objects

from forge.accounts.models import Account
from forge.issues.models import Comment, Issue, Label
from forge.orgs.models import CHECK_ACCESS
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
        if fork := self._forks.get(event.payload.fork_id):
            return fork
        raise Gone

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

    def _ids(self, field: str) -> set[Any]:
        return {vars(event.payload).get(field) for event in self._events} - {None}
