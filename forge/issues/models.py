from django.db import models
from django.db.models.functions import Now

from forge.accounts.models import Account, User
from forge.repos.models import Repository
from tenancy.policies import SameWorkspace, TenantPolicy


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
        return f"{self.repository.get_absolute_url()}/issues/{self.number}"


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
