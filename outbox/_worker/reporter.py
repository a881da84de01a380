"""What a worker logs and counts. Never a payload, nor an error's message, which may quote one."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from time import monotonic

from outbox._queue.counters import Counters
from outbox._queue.needs import Need
from outbox._queue.rows import Outcome, Row
from outbox._queue.tables import Queue
from outbox.models import State

logger = logging.getLogger("outbox.worker")

REPEAT_OUTAGE_EVERY = 60.0


class Reporter:
    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()  # By noun and outcome.
        self.counters = Counters()
        self._needs_logged: set[Need] = set()
        self._outage_logged_at = -inf
        self._is_down = False

    def processed(self, queue: Queue, rows: Sequence[Row]) -> None:
        self._count(queue, "processed", rows)
        if logger.isEnabledFor(logging.DEBUG):
            for row in rows:
                logger.debug("%s processed", _identify(queue, row))

    def settled(self, queue: Queue, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.failures:
                self._failed(queue, outcome)
            elif outcome.need and outcome.need not in self._needs_logged:
                self._needs_logged.add(outcome.need)
                logger.info("Some %ss wait for %s", queue.noun, outcome.need)
        self._count(queue, "held", [outcome.row for outcome in outcomes if outcome.need])

    def outage(self, message: str) -> None:
        """The same outage is met again and again. Say it once a minute."""
        if monotonic() - self._outage_logged_at > REPEAT_OUTAGE_EVERY:
            self._outage_logged_at, self._is_down = monotonic(), True
            logger.warning("The database failed; trying again: %s", message)

    def recovered(self) -> None:
        if self._is_down:
            self._is_down = False
            logger.info("The database is back")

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
        if rows:
            self.counters.count(queue.noun, outcome, Counter([row.name for row in rows]))
            self.totals[queue.noun, outcome] += len(rows)


def summary(totals: Mapping[tuple[str, str], int]) -> str:
    parts = []
    for noun in ("event", "job"):
        counts = [f"{totals.get((noun, 'processed'), 0):,} processed"]
        for outcome in ("failed", "set_aside", "held"):
            if count := totals.get((noun, outcome)):
                counts.append(f"{count:,} {outcome.replace('_', ' ')}")
        parts.append(f"{noun.title()}s: {', '.join(counts)}.")
    return " ".join(parts)


def set_up_logging(verbosity: int) -> None:
    """Django's default logging would hide everything below a warning."""
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    if verbosity != 1:
        logger.setLevel(logging.DEBUG if verbosity else logging.WARNING)
    # It notes each loan, and warns of each connection that we close on purpose.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


def _identify(queue: Queue, row: Row) -> str:
    label = "type" if queue.noun == "event" else "name"
    return (
        f"{queue.noun}={row.id} {label}={row.name} workspace={row.workspace} "
        f"attempt={row.attempts + 1}"
    )
