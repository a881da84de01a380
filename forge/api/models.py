from django.db import models
from django.db.models.functions import Now

from forge.accounts.models import User
from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, TenantPolicy

OWN_KEYS = Capability("forge.own_idempotency_keys")
"""One user's keys, from inside whichever workspace the request changes."""

EXPIRE_KEYS = Capability("forge.expire_idempotency_keys")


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
            # PostgreSQL asks for UPDATE before it will lock a row, even to delete it.
            CapabilityPolicy(
                name="api_idempotencykey_expire",
                capability=EXPIRE_KEYS.name,
                commands=["SELECT", "UPDATE", "DELETE"],
            ),
            models.UniqueConstraint(
                name="api_idempotencykey_once", fields=["workspace", "key_digest"]
            ),
        ]
