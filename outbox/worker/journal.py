"""What a worker logs and counts. Never a payload, nor an error's message, which may quote one."""

import logging
from collections import Counter
from collections.abc import Sequence
from threading import Lock
from time import monotonic

from outbox.models import State
from outbox.tallies import Tallies
from outbox.worker.queue import Queue
from outbox.worker.rows import Outcome, Row

logger = logging.getLogger("outbox.worker")

REPEAT_OUTAGE_EVERY = 60.0


class Journal:
    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()
        self.tallies = Tallies()
        self._lock = Lock()
        self._needs_logged: set[str] = set()
        self._outage_logged_at: float | None = None

    def processed(self, queue: Queue, rows: Sequence[Row]) -> None:
        self._count(queue, "processed", rows)
        if logger.isEnabledFor(logging.DEBUG):
            for row in rows:
                logger.debug("%s processed", _identify(queue, row))

    def settled(self, queue: Queue, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.failures:
                self._failed(queue, outcome)
        waiting = [outcome for outcome in outcomes if outcome.waits_for]
        self._count(queue, "held", [outcome.row for outcome in waiting])
        for need in {outcome.waits_for for outcome in waiting} - self._needs_logged:
            self._needs_logged.add(need)
            logger.info("Some %ss wait for %s", queue.noun, need)

    def _failed(self, queue: Queue, outcome: Outcome) -> None:
        final = outcome.state == State.SET_ASIDE
        self._count(queue, "set_aside" if final else "failed", [outcome.row])
        for failure in outcome.failures:
            logger.log(
                logging.ERROR if final else logging.WARNING,
                "%s%s error=%s %s",
                _identify(queue, outcome.row),
                f" consumer={failure.consumer}" if failure.consumer else "",
                failure.kind,
                "set aside" if final else f"retry in {outcome.delay:.0f} s",
            )

    def _count(self, queue: Queue, outcome: str, rows: Sequence[Row]) -> None:
        self.tallies.count(queue.noun, outcome, Counter([row.name for row in rows]))
        with self._lock:
            self.totals[queue.noun, outcome] += len(rows)

    def outage(self, error: BaseException) -> None:
        """Every thread meets the same outage, again and again. Say it once a minute."""
        with self._lock:
            logged_at = self._outage_logged_at
            if logged_at is None or monotonic() - logged_at > REPEAT_OUTAGE_EVERY:
                self._outage_logged_at = monotonic()
                logger.warning("The database failed; trying again: %s", first_line(error))

    def recovered(self) -> None:
        with self._lock:
            if self._outage_logged_at is not None:
                self._outage_logged_at = None
                logger.info("The database is back")

    def summary(self) -> str:
        parts = []
        for noun in ("event", "job"):
            counts = [f"{self.totals[noun, 'processed']:,} processed"]
            for what in ("failed", "set_aside", "held"):
                if count := self.totals[noun, what]:
                    counts.append(f"{count:,} {what.replace('_', ' ')}")
            parts.append(f"{noun.title()}s: {', '.join(counts)}.")
        return " ".join(parts)


def log_to_stderr_by_default(verbosity: int) -> None:
    """Django's default logging would hide everything below a warning."""
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    if verbosity != 1:
        logger.setLevel(logging.DEBUG if verbosity else logging.WARNING)


def first_line(error: BaseException) -> str:
    """PostgreSQL quotes the statement, and so perhaps a payload, from the second line on."""
    return str(error).partition("\n")[0]


def _identify(queue: Queue, row: Row) -> str:
    label = "type" if queue.noun == "event" else "name"
    return (
        f"{queue.noun}={row.id} {label}={row.name} workspace={row.workspace} "
        f"attempt={row.attempts + 1}"
    )
