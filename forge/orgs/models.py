from django.db import models

from forge.accounts.models import Account, User
from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, TenantPolicy

OWN_MEMBERSHIPS = Capability("forge.own_memberships")
"""List the organizations of one user."""

CHECK_ACCESS = Capability("forge.check_access")
"""Read repositories, their stars and memberships, to decide who may see which repository."""


class Organization(Account):
    pass


class Membership(models.Model):
    class Role(models.TextChoices):
        MEMBER = "member", "Member"
        OWNER = "admin", "Owner"  # GitHub's API calls an owner "admin".

    workspace = models.ForeignKey(
        Organization, models.CASCADE, related_name="memberships", db_index=False
    )
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.TextField(choices=Role.choices)

    class Meta:
        constraints = [
            TenantPolicy(name="orgs_membership_tenant"),
            CapabilityPolicy(
                name="orgs_membership_own",
                capability=OWN_MEMBERSHIPS.name,
                commands=["SELECT"],
                match="user",
            ),
            CapabilityPolicy(
                name="orgs_membership_access", capability=CHECK_ACCESS.name, commands=["SELECT"]
            ),
            models.UniqueConstraint(name="orgs_membership_once", fields=["workspace", "user"]),
        ]
