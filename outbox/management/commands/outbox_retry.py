from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from outbox._operations import actions
from outbox._operations.criteria import RETRYABLE
from outbox.management.arguments import add_filters, criteria_from, word
from outbox.models import OutboxEvent, OutboxJob

MODELS = {"events": OutboxEvent, "jobs": OutboxJob}


class Command(BaseCommand):
    help = "Retry the failed events and jobs that match, now."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_filters(parser)
        parser.add_argument("queue", nargs="?", choices=list(MODELS), help="Default: both.")
        parser.add_argument("--state", default="", choices=["retrying", "set_aside"])
        parser.add_argument("--consumer", type=word, help="Only events that it has not finished.")
        parser.add_argument("--cause", type=word, help="As outbox_status quotes it.")
        parser.add_argument("--id", type=int, nargs="+", dest="ids", metavar="ID")

    def handle(self, *args: Any, queue: str | None, dry_run: bool, **options: Any) -> None:
        if options["consumer"]:
            if queue == "jobs":
                raise CommandError("Jobs have no consumers. Use --name.")
            queue = "events"
        if options["ids"] and not queue:
            raise CommandError("Events and jobs are numbered apart. Say which: `events --id 7`.")
        criteria = criteria_from(options, **{k: options[k] for k in ("state", "consumer", "cause")})
        for name in [queue] if queue else MODELS:
            rows = criteria.apply(MODELS[name]._base_manager.using(options["database"]))
            rows = rows.filter(pk__in=options["ids"]) if options["ids"] else rows
            count = actions.count(rows.filter(RETRYABLE)) if dry_run else actions.retry(rows)
            self.stdout.write(f"{name.title()} {'to retry' if dry_run else 'retried'}: {count:,}")
