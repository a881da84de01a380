"""An event's actor is a user. Its key is stored as text, and read back in the key's own type."""

from functools import lru_cache
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Model

from tenancy.workspaces import Keyed, key_of


def actor_key(actor: Keyed) -> str:
    key = key_of(actor)
    if _has_users() and isinstance(actor, Model) and not isinstance(actor, get_user_model()):
        raise TypeError(f"actor= takes a user or a user's key, not a {type(actor).__name__}.")
    if _has_users() and not _is_user_key(key):
        raise TypeError(f"actor= takes a user or a user's key, not {key!r}.")
    return key


@lru_cache(maxsize=4096)
def actor_id(key: str) -> Any:
    """Return the value that equals the actor's `user.pk`, or None if there was no actor."""
    if not key:
        return None
    return get_user_model()._meta.pk.to_python(key) if _has_users() else key


def _is_user_key(key: str) -> bool:
    try:
        actor_id(key)
    except ValidationError:
        return False
    return True


def _has_users() -> bool:
    return apps.is_installed("django.contrib.auth")
