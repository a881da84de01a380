"""A merge is a push to the base branch, and is mended after a crash as any push is."""

from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.errors import Conflict
from forge.git import history, storage
from forge.git.names import BRANCHES
from forge.git.program import Git
from forge.pulls.events import PullMerged
from forge.pulls.lookups import find_pull, may_feed
from forge.pulls.models import PullRequest
from forge.repos.lookups import branch_tip, repository_anywhere
from forge.repos.models import Repository
from forge.repos.permissions import hold, require_writer
from forge.repos.pushes import moving_refs
from outbox.events import publish
from tenancy.transaction import unit_of_work

NOT_ALLOWED, HEAD_MOVED = 405, 409


def merge(
    *,
    actor: User,
    repository: Repository,
    number: int,
    sha: str = "",
    title: str = "",
    message: str = "",
) -> str:
    """Return the merge commit. `sha` is the head that the caller saw.

    Call it outside any transaction.
    """
    title = inputs.line("commit_title", title, required=False)
    message = inputs.paragraphs("commit_message", message, required=False)
    with unit_of_work(repository.workspace_id):
        require_writer(actor, repository)
        pull = find_pull(repository, number)

    with moving_refs(actor=actor, repository=repository) as git:
        with unit_of_work(repository.workspace_id):
            lock_pull(pull)
            base = _require_mergeable(pull, git, sha.strip().lower())
            tree = history.merged_tree(git, base, pull.head_sha)
            if tree is None:
                raise Conflict(
                    NOT_ALLOWED, f"It conflicts with {pull.base_ref}. Resolve that and push."
                )
            title = title or f"Merge pull request #{number} from {pull.head_owner}/{pull.head_ref}"
            text = f"{title}\n\n{message or pull.issue.title}\n"
            by = history.Person(actor.login, actor.email)
            commit = history.write_commit(git, tree, [base, pull.head_sha], by, text)
            rows.change(pull, merge_commit_sha=commit)
        storage.move_ref(git, BRANCHES + pull.base_ref, commit, base)

    with unit_of_work(repository.workspace_id):
        mark_merged(pull, actor_id=actor.pk, before=base, after=commit)
    return commit


def mark_merged(pull: PullRequest, *, actor_id: int | None, before: str, after: str) -> None:
    """Both the request and the push's job call this. Whichever is second finds it done."""
    lock_pull(pull)
    issue, now = pull.issue, timezone.now()
    if not issue.merged:
        rows.change(pull, merge_commit_sha=after, base_sha=before, merged_by_id=actor_id)
        rows.change(issue, merged=True, state="closed", closed_at=now, updated_at=now)
        publish(PullMerged(issue_id=issue.pk), actor=actor_id, scope=issue.repository_id)


def lock_pull(pull: PullRequest) -> None:
    hold(pull.issue.repository)
    rows.lock(pull.issue)
    rows.lock(pull)


def head_tip(pull: PullRequest) -> tuple[Repository | None, str | None]:
    """Return the head's repository, and where its branch is right now, if it can be followed."""
    source = repository_anywhere(pull.head_repository_id or 0)
    if source is None or not may_feed(source, pull.issue.repository, pull.issue.author_id):
        return None, None
    return source, storage.read_refs(source.git).get(BRANCHES + pull.head_ref)


def _require_mergeable(pull: PullRequest, git: Git, seen: str) -> str:
    base = branch_tip(pull.issue.repository, pull.base_ref)
    if pull.issue.state != "open":
        raise Conflict(NOT_ALLOWED, f"It is already {'merged' if pull.issue.merged else 'closed'}.")
    if pull.draft:
        raise Conflict(NOT_ALLOWED, "It is still a draft.")
    if base is None:
        raise Conflict(NOT_ALLOWED, f"The branch {pull.base_ref} has been deleted.")
    if history.contains(git, base, pull.head_sha):
        raise Conflict(NOT_ALLOWED, f"Its commits are already on {pull.base_ref}.")
    if seen not in ("", pull.head_sha) or head_tip(pull)[1] not in (None, pull.head_sha):
        raise Conflict(HEAD_MOVED, "Head branch was modified. Review and try the merge again.")
    return base
