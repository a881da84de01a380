"""System checks that need no database: models, middleware and settings."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error, Tags, Warning, register
from django.db import connections, router
from django.db.models import ForeignKey, Model

from tenancy.policies import CapabilityPolicy, SameWorkspace, SchemaRule, TenantPolicy
from tenancy.registry import rules_of, tenant_tables

MIDDLEWARE = "tenancy.middleware.UnitOfWorkMiddleware"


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
            hint = "Add TenantPolicy(name=..., field=...) to its Meta.constraints."
            if model._meta.auto_created:
                hint = "Give the ManyToManyField a through= model that has a TenantPolicy."
            message = f"{model._meta.db_table} has no TenantPolicy, but {reason}."
            problems.append(Error(message, hint, model, "tenancy.E001"))
    return problems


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
    return []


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


@register()
def check_middleware(**kwargs: Any) -> list[CheckMessage]:
    has_resolver = hasattr(settings, "TENANCY_RESOLVER")
    if MIDDLEWARE not in settings.MIDDLEWARE:
        if has_resolver:
            message = "TENANCY_RESOLVER is set, but its middleware is missing."
            return [Error(message, f"Add {MIDDLEWARE!r} last in MIDDLEWARE.", id="tenancy.E010")]
        return []
    if not has_resolver:
        hint = "Set it to the dotted path of a function that returns a request's workspaces."
        return [Error("UnitOfWorkMiddleware needs TENANCY_RESOLVER.", hint, id="tenancy.E011")]
    if settings.MIDDLEWARE[-1] != MIDDLEWARE:
        message = f"{settings.MIDDLEWARE[-1]} would run inside each request's transaction."
        return [Error(message, f"Put {MIDDLEWARE!r} last in MIDDLEWARE.", id="tenancy.E012")]
    return []


@register()
def check_database_settings(**kwargs: Any) -> list[CheckMessage]:
    problems: list[CheckMessage] = []
    for alias in filter(holds_tenant_tables, connections):
        connection = connections[alias]
        options = connection.settings_dict["OPTIONS"]
        if connection.vendor != "postgresql":
            message = f"Database {alias!r} is {connection.display_name}; tenancy needs PostgreSQL."
            hint = "Use PostgreSQL 14 or later, or keep tenant models off it with a router."
            problems.append(Error(message, hint, id="tenancy.E020"))
        if options.get("assume_role") or "app." in options.get("options", ""):
            message = f"Database {alias!r} sets a role or a workspace for its whole session."
            hint = "That leaks through a pooler. Remove assume_role and any app.* option."
            problems.append(Error(message, hint, id="tenancy.E021"))
    return problems


def holds_tenant_tables(alias: str) -> bool:
    return any(router.allow_migrate_model(alias, model) for model in tenant_tables().values())
