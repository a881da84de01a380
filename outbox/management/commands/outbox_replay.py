from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from outbox._operations import actions
from outbox._operations.criteria import Criteria
from outbox._queue import registry
from outbox.management.arguments import add_filters, criteria_from, word
from outbox.models import OutboxEvent


class Command(BaseCommand):
    help = "Send retained events to one consumer, such as a new or a mended one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser)
        parser.add_argument("consumer", type=word)
        parser.add_argument("--force", action="store_true", help="Also those that it has finished.")

    def handle(self, *args: Any, force: bool, dry_run: bool, **options: Any) -> None:
        events = criteria_from(options).apply(OutboxEvent.objects.using(options["database"]))
        target = registry.consumers[options["consumer"]]
        if dry_run:
            count = actions.count(actions.replayable(events, target, force=force))
            self.stdout.write(f"Events to replay to {target.name}: {count:,}")
        else:
            count = actions.replay(events, target, force=force)
            self.stdout.write(f"Events queued for {target.name}: {count:,}")
        if aside := actions.count(Criteria(state="set_aside", consumer=target.name).apply(events)):
            self.stdout.write(f"Set aside: {aside:,}. Use `outbox_retry --consumer {target.name}`.")
