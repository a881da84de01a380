from django.db import models
from django.db.models.functions import Now

from forge.accounts.models import Account, User
from forge.issues.models import Issue
from forge.repos.models import Repository
from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy

FROM_HEAD = Capability("forge.pulls_from_head")
"""Find the pull requests that come from one repository, whichever workspace they were sent to."""


class PullRequest(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    issue = models.OneToOneField(Issue, models.CASCADE, related_name="pull")
    # It has no constraint, so that deleting a fork touches no other workspace.
    head_repository = models.ForeignKey(
        Repository, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    head_owner = models.TextField()  # Its name when the pull request was opened.
    head_ref = models.TextField()
    head_sha = models.TextField()
    base_ref = models.TextField()
    base_sha = models.TextField()  # When it was opened or, once merged, just before that.
    draft = models.BooleanField(default=False)
    requested_reviewers: "models.ManyToManyField[User, ReviewRequest]" = models.ManyToManyField(
        User, through="ReviewRequest", through_fields=("pull", "user"), related_name="+"
    )
    # Written before the base branch moves, so that the push can be recognized after a crash.
    merge_commit_sha = models.TextField(blank=True)
    merged_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    crosses_workspaces = ["head_repository"]

    class Meta:
        constraints = [
            TenantPolicy(name="pulls_pullrequest_tenant"),
            CapabilityPolicy(
                name="pulls_pullrequest_head",
                capability=FROM_HEAD.name,
                commands=["SELECT"],
                match="head_repository",
            ),
            SameWorkspace(name="pulls_pullrequest_issue", field="issue"),
        ]

    def get_absolute_url(self) -> str:
        return self.issue.get_absolute_url()

    @property
    def head_label(self) -> str:
        return f"{self.head_owner}:{self.head_ref}"

    @property
    def pull_ref(self) -> str:
        """Keeps the head's commits in the base repository, whatever becomes of the branch."""
        return f"refs/pull/{self.issue.number}/head"


class ReviewRequest(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            TenantPolicy(name="pulls_reviewrequest_tenant"),
            SameWorkspace(name="pulls_reviewrequest_pull", field="pull"),
            models.UniqueConstraint(name="pulls_reviewrequest_once", fields=["pull", "user"]),
        ]


class Review(models.Model):
    class State(models.TextChoices):
        COMMENTED = "commented", "reviewed"
        APPROVED = "approved", "approved these changes"
        CHANGES_REQUESTED = "changes_requested", "requested changes"

    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="reviews")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    state = models.TextField(choices=State.choices)
    body = models.TextField(blank=True)
    commit_id = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="pulls_review_tenant"),
            SameWorkspace(name="pulls_review_pull", field="pull"),
        ]

    def get_absolute_url(self) -> str:
        return f"{self.pull.get_absolute_url()}#pullrequestreview-{self.pk}"


class ReviewComment(models.Model):
    """A comment on one line of the diff."""

    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="review_comments")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    body = models.TextField()
    commit_id = models.TextField()
    path = models.TextField()
    side = models.TextField()
    line = models.IntegerField()
    diff_hunk = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="pulls_reviewcomment_tenant"),
            SameWorkspace(name="pulls_reviewcomment_pull", field="pull"),
        ]

    def get_absolute_url(self) -> str:
        return f"{self.pull.get_absolute_url()}#discussion_r{self.pk}"

    @property
    def excerpt(self) -> str:
        return "\n".join(self.diff_hunk.split("\n")[-4:])
