"""How services change a row that other requests may be changing too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model

from forge.errors import NotFound
from forge.inputs import invalid


def lock(row: Model) -> None:
    """Lock the row until the commit, and bring its fields up to date."""
    fields = [field.attname for field in row._meta.concrete_fields if not field.is_relation]
    locked = type(row)._base_manager.select_for_update(no_key=True).filter(pk=row.pk)
    if (current := locked.values(*fields).first()) is None:
        raise NotFound
    vars(row).update(current)


def change(row: Model, **values: Any) -> dict[str, Any]:
    """Save the values that are not None and differ, and return what those fields held before."""
    old = {
        field: getattr(row, field)
        for field, value in values.items()
        if value is not None and value != getattr(row, field)
    }
    for field in old:
        setattr(row, field, values[field])
    try:
        row.save(update_fields=list(old))
    except IntegrityError:
        for field, value in old.items():  # The refusal's page is drawn from this instance.
            setattr(row, field, value)
        raise
    return old


@contextmanager
def unique(field: str, message: str) -> Iterator[None]:
    """Turn a clash on a unique index into bad input. Only the index can settle a race."""
    try:
        with transaction.atomic():
            yield
    except IntegrityError:
        raise invalid(field, message, "already_exists") from None
