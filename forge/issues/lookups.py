"""Find issues and comments in a repository that the caller may read."""

from django.db.models import QuerySet

from forge.errors import NotFound
from forge.issues.models import Comment, Issue
from forge.repos.models import Repository


def issues_in(repository: Repository) -> QuerySet[Issue]:
    return repository.issues.select_related("author").order_by("-number")


def find_issue(repository: Repository, number: int) -> Issue:
    if issue := issues_in(repository).filter(number=number).first():
        return issue
    raise NotFound


def comments_on(issue: Issue) -> QuerySet[Comment]:
    return issue.comments.select_related("author").order_by("pk")


def find_comment(repository: Repository, pk: int) -> Comment:
    comments = Comment.objects.filter(issue__repository=repository).select_related(
        "author", "issue"
    )
    if comment := comments.filter(pk=pk).first():
        comment.issue.repository = repository
        return comment
    raise NotFound
