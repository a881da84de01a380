"""Bring pull requests into line with their branches. Jobs, since a fork is another workspace."""

from django.db.models import Q
from django.utils import timezone

from forge import rows
from forge.git import history, storage
from forge.pulls.events import PullSynchronized
from forge.pulls.lookups import pulls_in
from forge.pulls.merging import head_tip, lock_pull, mark_merged
from forge.pulls.models import FROM_HEAD, PullRequest
from forge.repos.lookups import branch_tip, repository_anywhere
from forge.repos.permissions import hold
from outbox.events import publish
from outbox.jobs import job
from tenancy.transaction import unit_of_work


@job(name="forge.follow_head", timeout=300, worker_limit=8)
def follow_head(*, repository_id: int, branch: str, actor_id: int | None) -> None:
    """It reads where the branch is now, so the order of these jobs does not matter."""
    with FROM_HEAD(repository_id):
        coming = PullRequest.objects.filter(head_repository=repository_id, head_ref=branch)
        found = list(coming.values_list("workspace", "pk"))
    for workspace, pk in found:
        with unit_of_work(workspace):
            # If it has just been transferred, this raises, and the retry finds it.
            _synchronize(
                PullRequest.objects.select_related("issue__repository").get(pk=pk), actor_id
            )


def _synchronize(pull: PullRequest, actor_id: int | None) -> None:
    if pull.issue.state != "open":
        return
    lock_pull(pull)
    source, tip = head_tip(pull)
    if source and tip and tip != pull.head_sha and pull.issue.state == "open":
        git = pull.issue.repository.git
        storage.fetch_commit(git, source.git, tip)
        storage.move_ref(git, pull.pull_ref, tip)
        event = PullSynchronized(issue_id=pull.issue_id, before=pull.head_sha, after=tip)
        rows.change(pull, head_sha=tip, base_sha=branch_tip(pull.issue.repository, pull.base_ref))
        rows.change(pull.issue, updated_at=timezone.now())
        publish(event, actor=actor_id, scope=pull.issue.repository_id)


@job(name="forge.follow_base", timeout=300, worker_limit=8)
def follow_base(
    *, repository_id: int, branch: str, actor_id: int | None, before: str, after: str
) -> None:
    """Mark as merged the pull requests that this push brought in."""
    repository = repository_anywhere(repository_id)
    if repository is None:
        return
    with unit_of_work(repository.workspace_id):
        hold(repository)
        unmerged = pulls_in(repository).filter(base_ref=branch, issue__merged=False)
        candidates = list(unmerged.filter(Q(issue__state="open") | Q(merge_commit_sha=after)))
    for pull in candidates:
        with unit_of_work(repository.workspace_id):
            lock_pull(pull)
            if pull.merge_commit_sha != after:
                if not _brings_in(pull, before, after):
                    continue
                _synchronize(pull, actor_id)
                if not history.contains(repository.git, after, pull.head_sha):
                    continue  # It was pushed again just now.
            mark_merged(pull, actor_id=actor_id, before=before, after=after)


def _brings_in(pull: PullRequest, before: str, after: str) -> bool:
    """Judge by where the head is now, since the job that follows it may not have run yet."""
    git, head = pull.issue.repository.git, head_tip(pull)[1] or pull.head_sha
    is_new = history.contains(git, after, head) and not history.contains(git, before, head)
    return is_new and pull.issue.state == "open"
