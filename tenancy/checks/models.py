"""Checks of the models."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core.checks import CheckMessage, Error, Tags, Warning, register
from django.db.models import Field, ForeignKey, IntegerField, Model

from tenancy._registry import rules_of
from tenancy.policies import CapabilityPolicy, SameWorkspace, SchemaRule, TenantPolicy


@register(Tags.models)
def check_models(**kwargs: Any) -> list[CheckMessage]:
    return model_problems(apps.get_models(include_auto_created=True))


def model_problems(models: list[type[Model]]) -> list[CheckMessage]:
    problems: list[CheckMessage] = []
    for model in models:
        if model._meta.proxy:
            continue
        if rules_of(model, TenantPolicy):
            problems += _policy_problems(model) or _link_problems(model)
        elif reason := _why_tenant_data(model):
            hint = (
                "Give it a field that holds the workspace itself, such as a ForeignKey to your "
                "tenant model, and add TenantPolicy(name=..., field=...) to its Meta.constraints."
            )
            if model._meta.auto_created:
                hint = "Give the ManyToManyField a through= model that has a TenantPolicy."
            message = f"{model._meta.db_table} has no TenantPolicy, but {reason}."
            problems.append(Error(message, hint, model, "tenancy.E001"))
    return problems or _clashing_key_problems(models)


def _why_tenant_data(model: type[Model]) -> str | None:
    if rules_of(model, SchemaRule):
        return "it has other tenancy constraints"
    for base in model.__mro__[1:]:
        if issubclass(base, Model) and base is not Model and rules_of(base, TenantPolicy):
            return f"it inherits from {base.__name__}, whose constraints it does not keep"
    for link in _tenant_links(model):
        return f"its field {link.name!r} points at tenant data"
    return None


def _policy_problems(model: type[Model]) -> list[CheckMessage]:
    policies = rules_of(model, TenantPolicy)
    if len(policies) > 1:
        message = "A row would be visible through either of two TenantPolicy constraints."
        return [Error(message, "Keep one.", model, "tenancy.E002")]

    columns = {field.name: field for field in model._meta.local_concrete_fields}
    named = [policies[0].field]
    named += [policy.match for policy in rules_of(model, CapabilityPolicy) if policy.match]
    named += [
        name for rule in rules_of(model, SameWorkspace) for name in (rule.field, rule.workspace)
    ]
    if missing := [name for name in named if name not in columns]:
        message = f"A tenancy constraint names {missing[0]!r}, which is no column of this table."
        return [Error(message, None, model, "tenancy.E003")]

    key = columns[policies[0].field]
    if isinstance(key, ForeignKey) and not key.target_field.primary_key:
        message = f"{key.name!r} uses to_field, but an instance's workspace key is its primary key."
        return [Error(message, "Point it at the primary key.", model, "tenancy.E004")]
    if parent := _parent_within_a_tenant(key):
        message = (
            f"The TenantPolicy compares {key.name!r} with workspace keys, but it holds the id of "
            f"a {parent.__name__}, so one tenant would see another's rows."
        )
        hint = (
            f"Add a field that holds the workspace itself, as {parent.__name__} has. Name that in "
            f"the TenantPolicy, and add SameWorkspace(name=..., field={key.name!r})."
        )
        return [Error(message, hint, model, "tenancy.E006")]
    return []


def _parent_within_a_tenant(key: "Field[Any, Any]") -> type[Model] | None:
    """Return the tenant model whose ids the field holds, unless those are workspace keys too."""
    for target in _targets_of(key):
        policies = rules_of(target.model, TenantPolicy)
        if policies and policies[0].field != target.name:
            return target.model
    return None


def _targets_of(key: "Field[Any, Any]") -> list["Field[Any, Any]"]:
    """Follow a foreign key to the primary key that it holds, which may be a foreign key too."""
    targets: list[Field[Any, Any]] = []
    while isinstance(key, ForeignKey) and not isinstance(key.related_model, str):
        key = key.target_field
        if key in targets:
            break
        targets.append(key)
    return targets


def _clashing_key_problems(models: list[type[Model]]) -> list[CheckMessage]:
    """Workspace 7 would be both organization 7 and user 7."""
    tenants = set()
    for model in models:
        keys = {policy.field for policy in rules_of(model, TenantPolicy)}
        for field in model._meta.local_concrete_fields:
            targets = _targets_of(field) if field.name in keys else []
            if targets and isinstance(targets[-1], IntegerField):
                tenants.add(targets[-1].model._meta.label)
    if len(tenants) < 2:
        return []
    message = (
        f"Policies take their workspace keys from {' and '.join(sorted(tenants))}. A unit of work "
        "for one of these also opens the row of the other that has the same id."
    )
    return [Warning(message, "Point them all at one tenant model.", id="tenancy.W007")]


def _link_problems(model: type[Model]) -> list[CheckMessage]:
    covered = {rule.field for rule in rules_of(model, SameWorkspace)}
    covered.add(rules_of(model, TenantPolicy)[0].field)
    covered.update(getattr(model, "crosses_workspaces", ()))
    return [
        Warning(
            f"{link.name!r} could point at a row of another workspace.",
            f"Add SameWorkspace(name=..., field={link.name!r}) to Meta.constraints. If it is "
            f"meant to cross, set crosses_workspaces = [{link.name!r}] on the model.",
            model,
            "tenancy.W005",
        )
        for link in _tenant_links(model)
        if link.name not in covered
    ]


def _tenant_links(model: type[Model]) -> Iterator["ForeignKey[Any, Any]"]:
    for field in model._meta.local_concrete_fields:
        if isinstance(field, ForeignKey) and not isinstance(field.related_model, str):
            parent = field.related_model._meta.concrete_model
            if parent and rules_of(parent, TenantPolicy):
                yield field
