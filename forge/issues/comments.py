from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.accounts.names import mentioned_in
from forge.issues.events import CommentDeleted, CommentEdited, IssueCommented
from forge.issues.models import Comment, Issue
from forge.repos.permissions import require_author_or_writer, require_reader
from outbox.events import publish


@transaction.atomic
def add_comment(*, actor: User, issue: Issue, body: str) -> Comment:
    require_reader(actor, issue.repository)
    body = inputs.paragraphs("body", body)
    comment = Comment.objects.create(
        workspace_id=issue.workspace_id, issue=issue, author=actor, body=body
    )
    event = IssueCommented(
        issue_id=issue.pk, comment_id=comment.pk, mentioned_ids=mentioned_in(body)
    )
    publish(event, actor=actor, scope=issue.repository)
    _count_comments(issue, +1)
    return comment


@transaction.atomic
def edit_comment(*, actor: User, comment: Comment, body: str) -> None:
    require_author_or_writer(actor, comment.author_id, comment.issue.repository)
    rows.lock(comment)
    if old := rows.change(comment, body=inputs.paragraphs("body", body)):
        rows.change(comment, updated_at=timezone.now())
        event = CommentEdited(
            issue_id=comment.issue_id,
            comment_id=comment.pk,
            old=old,
            mentioned_ids=mentioned_in(comment.body, but_not_in=old["body"]),
        )
        publish(event, actor=actor, scope=comment.issue.repository)


@transaction.atomic
def delete_comment(*, actor: User, comment: Comment) -> None:
    issue = comment.issue
    require_author_or_writer(actor, comment.author_id, issue.repository)
    rows.lock(comment)
    event = CommentDeleted(
        issue_id=issue.pk,
        comment_id=comment.pk,
        author_id=comment.author_id,
        created_at=comment.created_at,
    )
    comment.delete()
    publish(event, actor=actor, scope=issue.repository)
    _count_comments(issue, -1)


def _count_comments(issue: Issue, change: int) -> None:
    row = Issue.objects.filter(pk=issue.pk)
    row.update(comment_count=F("comment_count") + change, updated_at=Now())
