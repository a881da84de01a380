from django.db import models
from django.db.models.functions import Lower, Now
from django.urls import reverse

from forge.accounts.models import Account
from forge.orgs.models import CHECK_ACCESS
from tenancy.policies import CapabilityPolicy, TenantPolicy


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
    last_number = models.IntegerField(default=0)
    created_at = models.DateTimeField(db_default=Now())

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
        return reverse("repository", args=[self.workspace.login, self.name])
