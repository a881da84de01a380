from unicodedata import normalize

from django.db import models
from django.db.models.functions import Now

from forge.accounts.models import Account, User
from forge.repos.models import Repository
from tenancy.policies import SameWorkspace, TenantPolicy


class Label(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.ForeignKey(
        Repository, models.CASCADE, related_name="labels", db_index=False
    )
    name = models.TextField()
    slug = models.TextField()
    color = models.TextField()
    description = models.TextField(blank=True)

    class Meta:
        ordering = ["slug"]
        constraints = [
            TenantPolicy(name="issues_label_tenant"),
            SameWorkspace(name="issues_label_repository", field="repository"),
            models.UniqueConstraint(name="issues_label_name", fields=["repository", "slug"]),
        ]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def slug_of(name: str) -> str:
        """Folded here, because what PostgreSQL's lower() knows depends on its locale."""
        return normalize("NFC", " ".join(name.split())).casefold()


class Issue(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        CLOSED = "closed"

    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.ForeignKey(
        Repository, models.CASCADE, related_name="issues", db_index=False
    )
    number = models.IntegerField()
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    title = models.TextField()
    body = models.TextField(blank=True)
    state = models.TextField(choices=State.choices, default=State.OPEN)
    labels: "models.ManyToManyField[Label, Labeling]" = models.ManyToManyField(
        Label, through="Labeling", related_name="+"
    )
    assignees: "models.ManyToManyField[User, Assignment]" = models.ManyToManyField(
        User, through="Assignment", through_fields=("issue", "user"), related_name="+"
    )
    is_pull = models.BooleanField(default=False)
    merged = models.BooleanField(default=False)
    closed_at = models.DateTimeField(null=True)
    comment_count = models.IntegerField(default=0)
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="issues_issue_tenant"),
            SameWorkspace(name="issues_issue_repository", field="repository"),
            models.UniqueConstraint(name="issues_issue_number", fields=["repository", "number"]),
        ]

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"

    def get_absolute_url(self) -> str:
        return f"/{self.repository}/{'pull' if self.is_pull else 'issues'}/{self.number}"

    @property
    def noun(self) -> str:
        return "pull request" if self.is_pull else "issue"

    @property
    def thread(self) -> str:
        """Its path in the API, which also names it for notifications."""
        return f"{'pulls' if self.is_pull else 'issues'}/{self.number}"


class Comment(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="comments")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    body = models.TextField()
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="issues_comment_tenant"),
            SameWorkspace(name="issues_comment_issue", field="issue"),
        ]

    def get_absolute_url(self) -> str:
        return f"{self.issue.get_absolute_url()}#issuecomment-{self.pk}"


class Labeling(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="+", db_index=False)
    label = models.ForeignKey(Label, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            TenantPolicy(name="issues_labeling_tenant"),
            SameWorkspace(name="issues_labeling_issue", field="issue"),
            SameWorkspace(name="issues_labeling_label", field="label"),
            models.UniqueConstraint(name="issues_labeling_once", fields=["issue", "label"]),
        ]


class Assignment(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="issues_assignment_tenant"),
            SameWorkspace(name="issues_assignment_issue", field="issue"),
            models.UniqueConstraint(name="issues_assignment_once", fields=["issue", "user"]),
        ]
