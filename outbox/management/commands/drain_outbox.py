import sys
from argparse import ArgumentParser
from time import monotonic
from typing import Any

from django.core.management import BaseCommand, CommandError

from outbox.management.arguments import add_database
from outbox.worker.journal import Journal, log_to_stderr_by_default
from outbox.worker.selection import Selection
from outbox.worker.supervisor import DEFAULT_CONCURRENCY, DEFAULT_GRACE, Supervisor, WorkerFailed


class Command(BaseCommand):
    help = "Run the consumers of published events, and enqueued jobs, until stopped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--once", action="store_true", help="Run what is due, and the jobs it creates; exit.")
        add_database(parser)
        names = "`events`, `jobs`, or names of consumers and jobs, which may hold *."
        add("--only", nargs="+", action="extend", default=[], metavar="NAME", help=f"Run {names}")
        add("--skip", nargs="+", action="extend", default=[], metavar="NAME", help=f"Skip {names}")
        add("--concurrency", type=int, default=DEFAULT_CONCURRENCY, help="Jobs in flight at most.")
        add("--grace", type=float, default=DEFAULT_GRACE, help="Seconds for work to end on a stop.")

    def get_check_kwargs(self, options: Any) -> Any:
        """Checks that query would crash a worker that starts during an outage."""
        return {"databases": []}

    def handle(self, *args: Any, **options: Any) -> None:
        if options["concurrency"] < 1:
            raise CommandError("--concurrency must be at least 1.")
        try:
            selection = Selection(options["only"], options["skip"])
        except ValueError as error:
            raise CommandError(error) from None
        log_to_stderr_by_default(options["verbosity"])
        report = options["once"] and options["verbosity"] > 0
        started = monotonic()
        try:
            journal = Supervisor(
                options["database"],
                selection,
                once=options["once"],
                concurrency=options["concurrency"],
                grace=options["grace"],
                on_tick=self.show_progress if report and sys.stderr.isatty() else None,
            ).run()
        except WorkerFailed as error:
            raise CommandError(error) from None
        if report:
            self.stdout.write(f"{journal.summary()} Took {monotonic() - started:.1f} s.")

    def show_progress(self, journal: Journal) -> None:
        sys.stderr.write(f"\x1b[K{journal.summary()}\r")
