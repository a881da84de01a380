"""Find issues, comments and labels in a repository that the caller may read."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet
from django.shortcuts import get_object_or_404

from forge.accounts.names import slug_of
from forge.issues.models import Assignment, Comment, Issue, Label, Labeling
from forge.repos.models import Repository

SORTS = {"created": "number", "updated": "updated_at", "comments": "comment_count"}
MOST_LABELS_IN_A_FILTER = 20


@dataclass(frozen=True)
class IssueFilter:
    state: str = "open"  # Or "closed" or "all".
    labels: str = ""  # With commas between. An issue must have them all.
    assignee: str = ""  # A name, "none" or "*".
    creator: str = ""
    since: datetime | None = None
    q: str = ""  # In the title.
    sort: str = "created"
    direction: str = "desc"
    pulls: bool | None = None  # None lists both kinds, as GitHub's API does.

    def apply(self, repository: Repository) -> QuerySet[Issue]:
        issues = repository.issues.select_related("author").prefetch_related("labels", "assignees")
        wanted = {
            "state": "" if self.state == "all" else self.state,
            "author__slug": slug_of(self.creator),
            "updated_at__gte": self.since,
            "title__icontains": self.q.strip(),
        }
        issues = issues.filter(**{lookup: value for lookup, value in wanted.items() if value})
        if self.pulls is not None:
            issues = issues.filter(is_pull=self.pulls)
        for name in filter(str.strip, self.labels.split(",")[:MOST_LABELS_IN_A_FILTER]):
            labeled = Labeling.objects.filter(issue=OuterRef("pk"), label__slug=Label.slug_of(name))
            issues = issues.filter(Exists(labeled))
        if assignee := slug_of(self.assignee):
            assigned = Assignment.objects.filter(issue=OuterRef("pk"))
            if assignee not in ("*", "none"):
                assigned = assigned.filter(user__slug=assignee)
            issues = issues.filter(~Exists(assigned) if assignee == "none" else Exists(assigned))
        sign = "-" if self.direction == "desc" else ""
        return issues.order_by(sign + SORTS[self.sort], f"{sign}number")


def find_issue(repository: Repository, number: int) -> Issue:
    return get_object_or_404(repository.issues.select_related("author"), number=number)


def comments_on(issue: Issue) -> QuerySet[Comment]:
    return issue.comments.select_related("author").order_by("pk")


def find_comment(repository: Repository, pk: int) -> Comment:
    comments = Comment.objects.filter(issue__repository=repository)
    comment = get_object_or_404(comments.select_related("author", "issue"), pk=pk)
    comment.issue.repository = repository
    return comment


def find_label(repository: Repository, name: str) -> Label:
    return get_object_or_404(repository.labels, slug=Label.slug_of(name))
