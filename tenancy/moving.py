"""Move a row, and all that hangs from it, into another workspace."""

from collections.abc import Iterator

from django.db.models import Model

from tenancy._registry import rules_of, tenant_tables
from tenancy.policies import SameWorkspace, TenantPolicy, field_of
from tenancy.workspaces import Keyed, key_of

__all__ = ["move"]


def move(row: Model, target: Keyed) -> None:
    """Follow the SameWorkspace keys down from the row. Call it in a unit of work over both."""
    for model, path in _descendants(type(row), "pk", ()):
        column = field_of(model, rules_of(model, TenantPolicy)[0].field).attname
        model._base_manager.filter(**{path: row.pk}).update(**{column: key_of(target)})


def _descendants(
    model: type[Model], path: str, ancestors: tuple[type[Model], ...]
) -> Iterator[tuple[type[Model], str]]:
    yield model, path
    for child in tenant_tables().values():
        for rule in rules_of(child, SameWorkspace):
            is_new = child is not model and child not in ancestors
            if is_new and child._meta.get_field(rule.field).related_model is model:
                yield from _descendants(child, f"{rule.field}__{path}", (*ancestors, model))
