from typing import Any

from django.core.management.commands import createcachetable
from django.db import connections

from tenancy._database.provisioning import update_rights


class Command(createcachetable.Command):
    """Django's own, which then lets units of work use the table."""

    def handle(self, *tablenames: Any, **options: Any) -> None:
        super().handle(*tablenames, **options)
        connection = connections[options["database"]]
        if connection.vendor == "postgresql" and not options["dry_run"]:
            update_rights(connection)
