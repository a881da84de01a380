from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from forge.git import diffs, history
from forge.git.program import Git
from forge.pulls.models import PullRequest
from forge.repos.lookups import branch_tip
from forge.repos.models import Repository
from forge.repos.permissions import permitted_readers
from notifications.host import Reader

MOST_COMMITS = 250


def pulls_in(repository: Repository) -> QuerySet[PullRequest]:
    pulls = PullRequest.objects.filter(issue__repository=repository).order_by("-issue__number")
    return pulls.select_related("issue__author", "issue__repository__workspace", "merged_by")


def find_pull(repository: Repository, number: int) -> PullRequest:
    return get_object_or_404(pulls_in(repository), issue__number=number)


def base_tip(pull: PullRequest) -> str:
    if pull.issue.state != "open":
        return pull.base_sha
    return branch_tip(pull.issue.repository, pull.base_ref) or pull.base_sha


def diff_of(pull: PullRequest) -> diffs.Diff:
    return diffs.diff(*_compared(pull, pull.head_sha))


def file_diff_of(pull: PullRequest, head: str, path: str) -> diffs.FileDiff | None:
    return diffs.file_diff(*_compared(pull, head), path)


def _compared(pull: PullRequest, head: str) -> tuple[Git, str | None, str]:
    git = pull.issue.repository.git
    return git, history.merge_base(git, base_tip(pull), head), head


def commits_of(pull: PullRequest) -> list[history.Commit]:
    """Oldest first."""
    git = pull.issue.repository.git
    return history.log(git, pull.head_sha, beyond=base_tip(pull), count=MOST_COMMITS)[::-1]


def is_mergeable(pull: PullRequest) -> bool | None:
    """Whether it is free of conflicts. None once it is closed."""
    if pull.issue.state != "open":
        return None
    base = branch_tip(pull.issue.repository, pull.base_ref)
    return bool(base and history.merged_tree(pull.issue.repository.git, base, pull.head_sha))


def may_feed(source: Repository, target: Repository, author_id: int | None) -> bool:
    """Whether a pull request may copy commits across.

    Private ones go only to a private parent, and only while its author can read both.
    """
    if source.pk == target.pk or not source.private:
        return True
    if not (author_id and target.private and source.parent_id == target.pk):
        return False
    both = [Reader(author_id, str(each.workspace_id), str(each.pk)) for each in (source, target)]
    return len(permitted_readers(both)) == len(both)
