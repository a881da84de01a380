"""For tenants that are split over several databases."""

from typing import Any

from django.db.models import Model

from tenancy._registry import tenant_tables
from tenancy.transaction import current_database

__all__ = ["UnitOfWorkRouter"]


class UnitOfWorkRouter:
    """Sends every query on a tenant model to the database of the open unit of work."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        return current_database() if model._meta.db_table in tenant_tables() else None

    db_for_write = db_for_read
