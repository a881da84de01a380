from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower, Now

from forge.accounts.models import Account, User
from forge.git.names import short_name
from forge.git.program import Git
from forge.orgs.models import CHECK_ACCESS
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy


class Repository(models.Model):
    """Its key is the scope of its events, hooks and notifications."""

    workspace = models.ForeignKey(
        Account, models.CASCADE, related_name="repositories", db_index=False
    )
    name = models.CharField(max_length=100)
    # A column, because an index on lower(name) goes unused under a policy.
    slug = models.GeneratedField(
        expression=Lower("name"), output_field=models.TextField(), db_persist=True
    )
    description = models.TextField(blank=True)
    private = models.BooleanField(default=True)
    # A fork's original. It has no constraint, so that deleting it touches no other workspace.
    forked_from_private = models.BooleanField(default=False)  # It outlasts `parent`.
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    default_branch = models.TextField(default="main")
    # Not its id, which a restored database could give to another repository.
    folder = models.UUIDField(default=uuid4, editable=False)
    last_number = models.IntegerField(default=0)
    created_at = models.DateTimeField(db_default=Now())

    crosses_workspaces = ["parent"]

    class Meta:
        verbose_name_plural = "repositories"
        constraints = [
            TenantPolicy(name="repos_repository_tenant"),
            CapabilityPolicy(
                name="repos_repository_access", capability=CHECK_ACCESS.name, commands=["SELECT"]
            ),
            models.UniqueConstraint(name="repos_repository_name", fields=["workspace", "slug"]),
        ]

    def __str__(self) -> str:
        return f"{self.workspace.login}/{self.name}"

    def get_absolute_url(self) -> str:
        return f"/{self}"

    @property
    def git(self) -> Git:
        return Git(settings.DATA_DIR / "repositories" / f"{self.folder.hex}.git")


class Star(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="stars", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="stars")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="repos_star_tenant"),
            CapabilityPolicy(
                name="repos_star_access", capability=CHECK_ACCESS.name, commands=["SELECT"]
            ),
            SameWorkspace(name="repos_star_repository", field="repository"),
            models.UniqueConstraint(name="repos_star_once", fields=["repository", "user"]),
        ]


class Release(models.Model):
    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.ForeignKey(
        Repository, models.CASCADE, related_name="releases", db_index=False
    )
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    tag_name = models.TextField()
    target_commitish = models.TextField(blank=True)
    name = models.TextField(blank=True)
    body = models.TextField(blank=True)
    draft = models.BooleanField(default=False)
    prerelease = models.BooleanField(default=False)
    created_at = models.DateTimeField(db_default=Now())
    published_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            TenantPolicy(name="repos_release_tenant"),
            SameWorkspace(name="repos_release_repository", field="repository"),
            models.UniqueConstraint(name="repos_release_tag", fields=["repository", "tag_name"]),
        ]

    def __str__(self) -> str:
        return self.name or self.tag_name

    def get_absolute_url(self) -> str:
        return f"{self.repository.get_absolute_url()}/{self.thread}"

    @property
    def thread(self) -> str:
        """Its path within the repository, which also names it for notifications."""
        return f"releases/{self.pk}"


class Ref(models.Model):
    """A branch or a tag, as it was last announced."""

    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="refs", db_index=False)
    name = models.TextField()
    sha = models.TextField()

    class Meta:
        constraints = [
            TenantPolicy(name="repos_ref_tenant"),
            SameWorkspace(name="repos_ref_repository", field="repository"),
            models.UniqueConstraint(name="repos_ref_name", fields=["repository", "name"]),
        ]

    def __str__(self) -> str:
        return short_name(self.name)


class PushIntent(models.Model):
    """Someone is about to move refs. Whatever then differs from `Ref` is theirs."""

    workspace = models.ForeignKey(Account, models.CASCADE, related_name="+")
    repository = models.OneToOneField(Repository, models.CASCADE, related_name="+")
    pusher = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [
            TenantPolicy(name="repos_pushintent_tenant"),
            SameWorkspace(name="repos_pushintent_repository", field="repository"),
        ]
