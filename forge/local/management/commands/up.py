from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from forge.local.up import up


class Command(BaseCommand):
    help = "Run the whole forge on this machine: database, web server and worker."
    requires_system_checks = ()  # `migrate` runs them.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, help="Default: 8000, or any free one with --check.")
        parser.add_argument(
            "--check", action="store_true", help="Play the demo; exit 0 if all of it arrived."
        )

    def handle(self, *args: Any, port: int | None, check: bool, **options: Any) -> None:
        up(port=(0 if check else 8000) if port is None else port, check=check)
