"""Open, edit, close and reopen issues."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.accounts.names import mentioned_in
from forge.issues import events
from forge.issues.models import Issue
from forge.issues.triage import set_assignees, set_labels
from forge.repos.models import Repository
from forge.repos.permissions import require_author_or_writer, require_reader
from outbox.events import publish


@transaction.atomic
def open_issue(
    *,
    actor: User,
    repository: Repository,
    title: str,
    body: str = "",
    labels: Sequence[str] = (),
    assignees: Sequence[str] = (),
    is_pull: bool = False,
) -> Issue:
    require_reader(actor, repository)
    issue = Issue.objects.create(
        workspace_id=repository.workspace_id,
        repository=repository,
        author=actor,
        is_pull=is_pull,
        title=inputs.line("title", title),
        body=inputs.paragraphs("body", body, required=False),
        number=_next_number(repository),
    )
    event = events.IssueOpened(issue_id=issue.pk, mentioned_ids=mentioned_in(issue.body))
    publish(event, actor=actor, scope=repository)
    if labels:
        set_labels(actor=actor, issue=issue, names=labels)
    if assignees:
        set_assignees(actor=actor, issue=issue, logins=assignees)
    return issue


@transaction.atomic
def edit_issue(
    *, actor: User, issue: Issue, title: str | None = None, body: str | None = None
) -> None:
    require_author_or_writer(actor, issue.author_id, issue.repository)
    rows.lock(issue)
    old = rows.change(
        issue,
        title=None if title is None else inputs.line("title", title),
        body=None if body is None else inputs.paragraphs("body", body, required=False),
    )
    if old:
        rows.change(issue, updated_at=timezone.now())
        mentioned = mentioned_in(issue.body, but_not_in=old.get("body", issue.body))
        event = events.IssueEdited(issue_id=issue.pk, old=old, mentioned_ids=mentioned)
        publish(event, actor=actor, scope=issue.repository)


@transaction.atomic
def set_state(*, actor: User, issue: Issue, state: str) -> None:
    require_author_or_writer(actor, issue.author_id, issue.repository)
    rows.lock(issue)
    if state == issue.state:
        return
    if issue.merged:
        raise inputs.invalid("state", "A merged pull request cannot be reopened.")
    closing = Issue.State(state) == Issue.State.CLOSED
    if issue.is_pull and not closing:
        _require_no_open_twin(issue)
    issue.state, issue.updated_at = state, timezone.now()
    issue.closed_at = issue.updated_at if closing else None
    issue.save(update_fields=["state", "updated_at", "closed_at"])
    kind = events.IssueClosed if closing else events.IssueReopened
    publish(kind(issue_id=issue.pk), actor=actor, scope=issue.repository)


def _require_no_open_twin(issue: Issue) -> None:
    branches = ("pull__head_repository", "pull__head_ref", "pull__base_ref")
    same = Issue.objects.values(*branches).get(pk=issue.pk)
    if twin := Issue.objects.filter(repository=issue.repository, state="open", **same).first():
        raise inputs.invalid(
            "state", f"#{twin.number} is already open for that branch.", "already_exists"
        )


def _next_number(repository: Repository) -> int:
    """The update locks the repository's row until the commit, so numbers cannot collide."""
    row = Repository.objects.filter(pk=repository.pk)
    row.update(last_number=F("last_number") + 1)
    return row.values_list("last_number", flat=True).get()
