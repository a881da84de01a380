from django.db import models
from django.db.models.functions import Now

from forge.accounts.models import User
from outbox.housekeeping import prunable
from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, TenantPolicy

OWN_KEYS = Capability("forge.own_idempotency_keys")
"""One user's keys, from inside whichever workspace the request changes."""


class IdempotencyKey(models.Model):
    """The answer to a creating request, saved in that request's transaction."""

    workspace = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key_digest = models.TextField()
    request_digest = models.TextField()
    status = models.IntegerField(null=True)
    answer = models.TextField(db_default="")
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        constraints = [
            TenantPolicy(name="api_idempotencykey_tenant"),
            CapabilityPolicy(
                name="api_idempotencykey_own",
                capability=OWN_KEYS.name,
                commands=["SELECT", "INSERT", "UPDATE", "DELETE"],
                match="workspace",
            ),
            prunable("api_idempotencykey"),
            models.UniqueConstraint(
                name="api_idempotencykey_once", fields=["workspace", "key_digest"]
            ),
        ]
