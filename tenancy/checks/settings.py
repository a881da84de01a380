"""Checks of the middleware and of DATABASES."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, register
from django.db import connections, router

from tenancy._registry import tenant_tables

MIDDLEWARE = "tenancy.middleware.UnitOfWorkMiddleware"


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
