import sys
from argparse import ArgumentParser
from pathlib import Path
from time import monotonic
from typing import Any

from django.core.management import BaseCommand, CommandError

from outbox._worker.context import Options
from outbox._worker.reporter import set_up_logging, summary
from outbox._worker.selection import Selection
from outbox._worker.supervisor import Supervisor, Totals, WorkerFailed
from outbox.management.arguments import add_database

NUMBERS = {
    "processes": "Consumer processes, and as many job processes. One for each core.",
    "concurrency": "Jobs in flight in each job process, at most.",
    "max_memory": "Megabytes by which a process may grow before it is replaced.",
}


class Command(BaseCommand):
    help = "Run the consumers of published events, and enqueued jobs, until stopped."
    is_from_command_line = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--once", action="store_true", help="Run what is due, and the jobs it creates; exit.")
        add_database(parser)
        names = "`events`, `jobs`, or names of consumers and jobs, which may hold *."
        add("--only", nargs="+", action="extend", default=[], metavar="NAME", help=f"Run {names}")
        add("--skip", nargs="+", action="extend", default=[], metavar="NAME", help=f"Skip {names}")
        for name, meaning in NUMBERS.items():
            text = f"{meaning} Default: %(default)s."
            add(_flag(name), type=int, default=getattr(Options, name), metavar="N", help=text)
        add("--grace", type=float, default=Options.grace, help="Seconds for work to end on a stop.")
        add("--liveness-file", metavar="PATH", help="A file to touch each second, for a probe.")

    def get_check_kwargs(self, options: Any) -> Any:
        """Checks that query would crash a worker that starts during an outage."""
        return {"databases": []}

    def run_from_argv(self, argv: list[str]) -> None:
        self.is_from_command_line = True
        super().run_from_argv(argv)

    def handle(self, *args: Any, **given: Any) -> None:
        options = self._options(given)
        set_up_logging(given["verbosity"])
        report, started = options.once and given["verbosity"] > 0, monotonic()
        try:
            on_tick = _show_progress if report and sys.stderr.isatty() else None
            totals = Supervisor(options, on_tick).run()
        except WorkerFailed as error:
            raise CommandError(error) from None
        if report:
            self.stdout.write(f"{summary(totals)} Took {monotonic() - started:.1f} s.")

    def _options(self, given: dict[str, Any]) -> Options:
        for name in NUMBERS:
            if given[name] < 1:
                raise CommandError(f"{_flag(name)} must be at least 1.")
        try:
            selection = Selection(given["only"], given["skip"])
            if given["liveness_file"]:
                Path(given["liveness_file"]).touch()
        except (ValueError, OSError) as error:
            raise CommandError(error) from None
        same = {name: given[name] for name in (*NUMBERS, "once", "grace", "liveness_file")}
        in_process = given["once"] and not self.is_from_command_line
        return Options(given["database"], selection, in_process=in_process, **same)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _show_progress(totals: Totals) -> None:
    sys.stderr.write(f"\x1b[K{summary(totals)}\r")
