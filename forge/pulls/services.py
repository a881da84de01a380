"""Open a pull request, and move it in and out of draft."""

from django.db import transaction
from django.db.models import Q

from forge import inputs, rows
from forge.accounts.models import User
from forge.git import history, storage
from forge.git.names import BRANCHES
from forge.issues.services import open_issue
from forge.pulls.events import PullConvertedToDraft, PullReadyForReview
from forge.pulls.lookups import may_feed, pulls_in
from forge.pulls.models import PullRequest
from forge.repos.lookups import branch_tip, repositories_everywhere
from forge.repos.models import Repository
from forge.repos.permissions import require_author_or_writer
from outbox.events import publish


@transaction.atomic
def open_pull(
    *,
    actor: User,
    repository: Repository,
    head: str,
    base: str,
    title: str,
    body: str = "",
    draft: bool = False,
) -> PullRequest:
    """`head` is a branch, or one in a fork: OWNER:BRANCH or OWNER/NAME:BRANCH."""
    # First, since it locks the repository's row, which settles a race between duplicates.
    issue = open_issue(actor=actor, repository=repository, title=title, body=body, is_pull=True)
    place, _, branch = inputs.line("head", head).rpartition(":")
    base = inputs.line("base", base)
    base_sha = branch_tip(repository, base)
    if not base_sha:
        raise inputs.invalid("base", f"{repository} has no branch called {base}.")
    source, head_sha = _source(actor, repository, place, branch)
    same = pulls_in(repository).filter(head_repository=source, head_ref=branch, base_ref=base)
    if other := same.filter(issue__state="open").first():
        raise inputs.invalid(
            "head", f"#{other.issue.number} is already open for that branch.", "already_exists"
        )

    storage.fetch_commit(repository.git, source.git, head_sha)
    common = history.merge_base(repository.git, base_sha, head_sha)
    if common in (None, head_sha):
        lack = "no commits that are not on" if common else "no history in common with"
        raise inputs.invalid("head", f"{branch} has {lack} {base}.")
    pull = PullRequest.objects.create(
        workspace_id=repository.workspace_id,
        issue=issue,
        head_repository_id=source.pk,
        head_owner=source.workspace.login,
        head_ref=branch,
        head_sha=head_sha,
        base_ref=base,
        base_sha=base_sha,
        draft=draft,
    )
    storage.move_ref(repository.git, pull.pull_ref, head_sha)
    return pull


@transaction.atomic
def set_draft(*, actor: User, pull: PullRequest, draft: bool) -> None:
    require_author_or_writer(actor, pull.issue.author_id, pull.issue.repository)
    rows.lock(pull)
    if draft != pull.draft and pull.issue.state != "open":
        raise inputs.invalid("draft", "The pull request is closed.")
    if rows.change(pull, draft=draft):
        kind = PullConvertedToDraft if draft else PullReadyForReview
        publish(kind(issue_id=pull.issue_id), actor=actor, scope=pull.issue.repository)


def _source(actor: User, repository: Repository, place: str, branch: str) -> tuple[Repository, str]:
    """Return the repository that has the head's branch, and the branch's tip."""
    owner, _, name = place.lower().partition("/")
    candidates = [repository]
    if owner and (owner != repository.workspace.slug or name not in ("", repository.slug)):
        with repositories_everywhere(actor) as visible:
            related = visible.filter(Q(parent=repository) | Q(pk=repository.parent_id or 0))
            theirs = related.filter(workspace__slug=owner).order_by("pk")
            candidates = [each for each in theirs if name in ("", each.slug)]
    if not candidates:
        raise inputs.invalid("head", f"{place} has no fork of {repository}.")

    tips = {each: storage.read_refs(each.git) for each in candidates if each.git.path.exists()}
    having = [each for each, refs in tips.items() if BRANCHES + branch in refs]
    if not having:
        raise inputs.invalid("head", f"{candidates[0]} has no branch called {branch}.")
    source, *others = having
    if others:
        raise inputs.invalid("head", f"Say which: {source}:{branch} or {others[0]}:{branch}.")
    if not may_feed(source, repository, actor.pk):
        raise inputs.invalid("head", f"{source} is private, and its commits would be shown here.")
    return source, tips[source][BRANCHES + branch]
