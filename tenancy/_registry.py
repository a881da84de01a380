"""Which tables hold tenant data, and which capabilities reach them, read from the models."""

from collections import defaultdict
from functools import cache
from typing import TypeVar

from django.apps import apps
from django.db.models import Model

from tenancy.policies import CapabilityPolicy, SchemaRule, TenantPolicy

R = TypeVar("R", bound=SchemaRule)


def rules_of(model: type[Model], kind: type[R]) -> list[R]:
    return [rule for rule in model._meta.constraints if isinstance(rule, kind)]


@cache
def tenant_tables() -> dict[str, type[Model]]:
    """Return the models that have a TenantPolicy, by table name."""
    models = (model for model in apps.get_models() if rules_of(model, TenantPolicy))
    return {model._meta.db_table: model for model in models}


@cache
def capability_policies() -> dict[str, list[tuple[type[Model], CapabilityPolicy]]]:
    """Return what each capability is granted, by its name."""
    grants = defaultdict(list)
    for model in tenant_tables().values():
        for policy in rules_of(model, CapabilityPolicy):
            grants[policy.capability].append((model, policy))
    return dict(grants)
