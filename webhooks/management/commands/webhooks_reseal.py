from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from outbox.management.arguments import add_database
from webhooks.sealing import reseal_endpoints


class Command(BaseCommand):
    help = "Encrypt every endpoint's secrets with SECRET_KEY, so that its fallbacks can be dropped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_database(parser)

    def handle(self, *args: Any, database: str, **options: Any) -> str:
        if unreadable := reseal_endpoints(database):
            ids = ", ".join(map(str, unreadable[:20]))
            raise CommandError(f"No key in SECRET_KEY_FALLBACKS opens these endpoints: {ids}.")
        return "Every endpoint now needs only SECRET_KEY."
