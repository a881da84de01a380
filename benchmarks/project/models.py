from django.apps import apps
from django.db import models


def policies(table):
    """The peers have no row-level security to pay for."""
    if not apps.is_installed("tenancy"):
        return []
    from tenancy.policies import TenantPolicy

    return [TenantPolicy(name=f"{table}_tenant")]


class Account(models.Model):
    workspace = models.IntegerField()
    rate = models.IntegerField()

    class Meta:
        constraints = policies("account")


class Entry(models.Model):
    workspace = models.IntegerField()
    amount = models.IntegerField()

    class Meta:
        constraints = policies("entry")
