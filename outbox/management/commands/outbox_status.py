import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error

from outbox._operations.criteria import MAX_LAG
from outbox._operations.status import status
from outbox._operations.text import as_json, as_text
from outbox._queue.failures import first_line
from outbox.management.arguments import add_database


class Command(BaseCommand):
    help = "Show backlog, lag, failures and workers. Exits 1 if unhealthy, 2 if it cannot tell."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_database(parser)
        parser.add_argument("--json", action="store_true")
        parser.add_argument(
            "--max-lag",
            type=float,
            default=MAX_LAG.total_seconds(),
            metavar="SECONDS",
            help="How long a due row may wait. Default: %(default)g.",
        )

    def handle(self, *args: Any, database: str, json: bool, max_lag: float, **options: Any) -> None:
        try:
            found = status(database, max_lag)
        except Error as error:
            raise CommandError(f"The database failed: {first_line(error)}", returncode=2) from None
        self.stdout.write(as_json(found) if json else as_text(found))
        if not found.healthy:
            sys.exit(1)
