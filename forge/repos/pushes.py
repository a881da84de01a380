"""Refs live in git, which shares no transaction with PostgreSQL. No push is lost even so.

Under the repository's file lock we record who is about to move refs, let git move them, and then
announce how they differ from those last announced. If we die half way, whoever takes the lock
next announces it first: the next push, or else a job that was enqueued with the intent.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import Error

from forge.accounts.models import User
from forge.errors import NotFound
from forge.git import history, storage
from forge.git.names import BRANCHES, NO_OBJECT, short_name
from forge.git.program import Git
from forge.repos.events import Pushed
from forge.repos.lookups import repository_anywhere
from forge.repos.models import PushIntent, Ref, Repository
from forge.repos.permissions import hold, require_writer
from outbox.errors import RetryLater
from outbox.events import publish_many
from outbox.jobs import job
from tenancy.transaction import OutcomeUnknown, unit_of_work

logger = logging.getLogger(__name__)

MOST_COMMITS = 2048
CHECK_AFTER = 3


@contextmanager
def moving_refs(*, actor: User, repository: Repository, wait: bool = True) -> Iterator[Git]:
    """Yield the locked git repository. Call it outside any transaction: it commits twice."""
    with storage.locked(repository.git, wait=wait) as git:
        announce(repository.pk, git)
        with unit_of_work(repository.workspace_id):
            require_writer(actor, repository)
            PushIntent.objects.create(
                workspace_id=repository.workspace_id, repository=repository, pusher=actor
            )
            check = finish_push.using(key=repository.pk, delay=CHECK_AFTER)
            check.enqueue(repository_id=repository.pk)
        try:
            yield git
        finally:
            try:
                announce(repository.pk, git)
            except (Error, OutcomeUnknown, NotFound):
                # The refs have moved, so the pusher must be told of success.
                logger.warning("The worker will announce a push to repository %d", repository.pk)


@job(name="forge.finish_push", timeout=3600, attempts=20, worker_limit=8)
def finish_push(*, repository_id: int) -> None:
    repository = repository_anywhere(repository_id)
    if repository is None:
        return
    try:
        with storage.locked(repository.git, wait=False) as git:
            announce(repository_id, git)
    except (BlockingIOError, NotFound):
        raise RetryLater(1) from None
    repository.git.run("gc", "--auto", "--quiet", timeout=3000, accept=range(-64, 256))


def announce(repository_id: int, git: Git) -> None:
    """Settle the intent, if there is one. The caller holds the lock."""
    repository = repository_anywhere(repository_id)  # It may have been transferred meanwhile.
    if repository is None:
        return
    with unit_of_work(repository.workspace_id):
        hold(repository)
        intent = PushIntent.objects.filter(repository=repository).first()
        announced = dict(repository.refs.values_list("name", "sha")) if intent else {}
    if intent is None:
        return

    storage.clear_stale_locks(git)
    actual = storage.read_refs(git)
    moved = sorted(ref for ref in {*announced, *actual} if announced.get(ref) != actual.get(ref))
    pushes = [
        _describe(repository, git, ref, announced, actual.get(ref, NO_OBJECT)) for ref in moved
    ]
    default_branch = _default_branch(repository, git, actual)
    with unit_of_work(repository.workspace_id):
        hold(repository)
        repository.refs.filter(name__in=moved).delete()
        record_refs(repository, {ref: actual[ref] for ref in moved if ref in actual})
        if default_branch != repository.default_branch:
            Repository.objects.filter(pk=repository.pk).update(default_branch=default_branch)
        publish_many(pushes, actor=intent.pusher_id, scope=repository)
        intent.delete()


def record_refs(repository: Repository, refs: dict[str, str]) -> None:
    keys = {"workspace_id": repository.workspace_id, "repository_id": repository.pk}
    Ref.objects.bulk_create(Ref(**keys, name=name, sha=sha) for name, sha in refs.items())


def _describe(
    repository: Repository, git: Git, ref: str, announced: dict[str, str], after: str
) -> Pushed:
    before, ids, forced = announced.get(ref, NO_OBJECT), [], False
    if after != NO_OBJECT and ref.startswith(BRANCHES):
        known = set(announced.values()) if before == NO_OBJECT else {before}
        ids = history.new_commit_ids(git, after, known, MOST_COMMITS)
    if NO_OBJECT not in (before, after):
        forced = not (ref.startswith(BRANCHES) and history.contains(git, after, before))
    return Pushed(
        repository_id=repository.pk,
        ref=ref,
        before=before,
        after=after,
        forced=forced,
        commit_ids=tuple(ids),
    )


def _default_branch(repository: Repository, git: Git, refs: dict[str, str]) -> str:
    """The first push decides it."""
    branches = [short_name(ref) for ref in refs if ref.startswith(BRANCHES)]
    if not branches or repository.default_branch in branches:
        return repository.default_branch
    chosen = "master" if "master" in branches else branches[0]
    storage.set_default_branch(git, chosen)
    return chosen
