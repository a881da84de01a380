"""Lets operators see and type a tenant's name, if OUTBOX_WORKSPACE_MODEL says where names are."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, ValidationError

from tenancy.workspaces import DEFAULT_WORKSPACE


def labels_of(keys: Iterable[str]) -> dict[str, str]:
    """Return "7 (acme)" for each key, or just the key if it has no name."""
    labels = {key: key for key in keys}
    if model := _model():
        found = model._default_manager.filter(pk__in=[k for k in labels if _fits(model, k)])
        labels |= {str(tenant.pk): f"{tenant.pk} ({tenant})" for tenant in found}
    return labels


def key_for(typed: str) -> str:
    """Take a key, or a name that the model's `get_by_natural_key` knows."""
    typed, model = typed.strip(), _model()
    if not typed or model is None or typed == DEFAULT_WORKSPACE:
        return typed
    manager = model._default_manager
    if _fits(model, typed) and (tenant := manager.filter(pk=typed).first()):
        return str(tenant.pk)
    if hasattr(manager, "get_by_natural_key"):
        with suppress(ObjectDoesNotExist):
            return str(manager.get_by_natural_key(typed).pk)
    if _fits(model, typed):
        return typed  # A deleted tenant may have left rows behind.
    raise ValueError(f"No workspace has the key or the name {typed!r}.")


def _model() -> Any:
    name = getattr(settings, "OUTBOX_WORKSPACE_MODEL", None)
    return apps.get_model(name) if name else None


def _fits(model: Any, key: str) -> bool:
    try:
        model._meta.pk.clean(key, None)
    except ValidationError:
        return False
    return True
