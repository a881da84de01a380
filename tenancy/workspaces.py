"""A workspace is an opaque text key, whatever the host's tenant model looks like."""

from collections.abc import Iterable
from typing import TypeAlias
from uuid import UUID

from django.db.models import Model

__all__ = ["DEFAULT_WORKSPACE", "Keyed", "key_of", "keys_of"]

Keyed: TypeAlias = Model | UUID | int | str

DEFAULT_WORKSPACE = "__default__"
"""Holds the rows that belong to no tenant."""

MAX_KEY_LENGTH = 200


def key_of(value: Keyed) -> str:
    """Return the text key of a saved instance, or of the key itself."""
    if isinstance(value, Model):
        if value.pk is None:
            raise ValueError(f"This {type(value).__name__} has no key yet. Save it first.")
        key = str(value.pk)
    elif isinstance(value, str | int | UUID) and not isinstance(value, bool):
        key = str(value)
    else:
        raise TypeError(
            f"Expected a model instance, an int, a UUID or a str, not {type(value).__name__}."
        )
    if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
        raise ValueError(f"A key is 1 to {MAX_KEY_LENGTH} printable characters: {key[:50]!r}.")
    return key


def keys_of(values: Iterable[Keyed | Iterable[Keyed]]) -> frozenset[str]:
    """Return the keys of the values, each of which may itself be a collection."""
    keys = set()
    for value in values:
        if isinstance(value, str | bytes | Model) or not hasattr(type(value), "__iter__"):
            keys.add(key_of(value))  # type: ignore[arg-type]
        else:
            keys.update(map(key_of, value))  # type: ignore[arg-type]
    return frozenset(keys)
