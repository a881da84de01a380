from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from outbox import operations, registry
from outbox.management.arguments import add_filters, criteria_from
from outbox.models import OutboxEvent


class Command(BaseCommand):
    help = "Send retained events to one consumer, such as a new or a mended one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser)
        parser.add_argument("consumer")
        parser.add_argument("--force", action="store_true", help="Also those that it has finished.")

    def handle(self, *args: Any, consumer: str, force: bool, dry_run: bool, **options: Any) -> str:
        target = registry.consumers.get(consumer.strip())
        if target is None:
            known = ", ".join(sorted(registry.consumers))
            raise CommandError(f"No consumer is called {consumer!r}. Choose from: {known}.")
        events = criteria_from(options).apply(OutboxEvent.objects.using(options["database"]))
        if dry_run:
            count = operations.count(operations.replayable(events, target, force=force))
            return f"Events to replay to {target.name}: {count:,}"
        return (
            f"Events queued for {target.name}: {operations.replay(events, target, force=force):,}"
        )
