"""Asks the host who may see what."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.module_loading import import_string


class Reader(NamedTuple):
    """A user who is about to be shown something from a scope."""

    user_id: Any
    workspace: str
    scope: str


def permitted(readers: Collection[Reader]) -> set[Reader]:
    """Return those whom NOTIFICATIONS_ACCESS lets through."""
    return set(import_string(settings.NOTIFICATIONS_ACCESS)(readers)) if readers else set()
