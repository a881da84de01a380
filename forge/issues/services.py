from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from forge import inputs
from forge.accounts.models import User
from forge.errors import NotFound
from forge.issues.events import CommentDeleted, IssueCommented, IssueOpened
from forge.issues.models import Comment, Issue
from forge.orgs.permissions import require_member
from forge.repos.models import Repository
from forge.repos.permissions import require_reader
from outbox.events import publish


@transaction.atomic
def open_issue(*, actor: User, repository: Repository, title: str, body: str = "") -> Issue:
    require_reader(actor, repository)
    issue = Issue.objects.create(
        workspace_id=repository.workspace_id,
        repository=repository,
        author=actor,
        title=inputs.line("title", title),
        body=inputs.paragraphs("body", body, required=False),
        number=_next_number(repository),
    )
    publish(IssueOpened(issue_id=issue.pk), actor=actor, scope=repository)
    return issue


@transaction.atomic
def add_comment(*, actor: User, issue: Issue, body: str) -> Comment:
    require_reader(actor, issue.repository)
    comment = Comment.objects.create(
        workspace_id=issue.workspace_id,
        issue=issue,
        author=actor,
        body=inputs.paragraphs("body", body),
    )
    event = IssueCommented(issue_id=issue.pk, comment_id=comment.pk)
    publish(event, actor=actor, scope=issue.repository_id)
    _count_comments(issue, +1)
    return comment


@transaction.atomic
def delete_comment(*, actor: User, comment: Comment) -> None:
    issue = comment.issue
    require_reader(actor, issue.repository)
    if comment.author_id != actor.pk:
        require_member(actor, issue.repository.workspace)
    deleted, _ = Comment.objects.filter(pk=comment.pk).delete()
    if not deleted:
        raise NotFound
    event = CommentDeleted(
        issue_id=issue.pk,
        comment_id=comment.pk,
        author_id=comment.author_id,
        created_at=comment.created_at,
    )
    publish(event, actor=actor, scope=issue.repository_id)
    _count_comments(issue, -1)


def _next_number(repository: Repository) -> int:
    """The update locks the repository's row until the commit, so numbers cannot collide."""
    row = Repository.objects.filter(pk=repository.pk)
    if not row.update(last_number=F("last_number") + 1):
        raise NotFound
    return row.values_list("last_number", flat=True).get()


def _count_comments(issue: Issue, change: int) -> None:
    row = Issue.objects.filter(pk=issue.pk)
    row.update(comment_count=F("comment_count") + change, updated_at=Now())
