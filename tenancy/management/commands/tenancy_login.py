from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand
from django.db import DEFAULT_DB_ALIAS, connections

from tenancy._database.serving_login import set_up_login, set_up_script


class Command(BaseCommand):
    help = "Print the SQL that sets up a login that owns nothing. Run this as the tables' owner."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The login that the web server and the workers will use.")
        parser.add_argument(
            "--apply", action="store_true", help="Run the SQL instead. That needs a superuser."
        )
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=list(connections))

    def handle(self, *args: Any, name: str, apply: bool, database: str, **options: Any) -> str:
        if not apply:
            return set_up_script(connections[database], name.strip())
        set_up_login(connections[database], name.strip())
        return f"{name.strip()} is set up. Give it a password with \\password in psql."
