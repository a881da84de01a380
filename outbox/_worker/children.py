"""The supervisor's children: which to start, which to replace, and what to report of each."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from socket import socket
from time import monotonic

from outbox._worker.child_handle import ChildHandle, how_it_ended, start_process
from outbox._worker.connections.own import own_connection
from outbox._worker.context import Options
from outbox._worker.leases import Leases
from outbox._worker.maintenance.chores import do_chores
from outbox._worker.maintenance.rescuer import Ending, Report
from outbox._worker.processes import Process
from outbox._worker.quarantine import MOST_ISOLATED, Quarantine
from outbox._worker.reporter import Reporter, logger
from outbox._worker.shared_state import OUTCOMES, Request, SharedState

# Replaced children that may be finishing their calls, for each one that is serving.
MOST_RETIRING = 4
# A child that ends this soon, through no row's fault, is not replaced until this has passed.
SHORTEST_LIFE = 1.0
LONGEST_CHORES = 900.0


class Children:
    def __init__(self, options: Options, leases: Leases, reporter: Reporter) -> None:
        self.options = options
        self.fatal_error = ""
        self.changed_at = -inf  # When one last ended or was replaced.
        self._leases = leases
        self._reporter = reporter
        self._children: list[ChildHandle] = []
        self._quarantine = Quarantine(options)
        self._spare_lease: int | None = None
        self._next_start_at = dict.fromkeys(options.selection.nouns, 0.0)
        self._totals_of_ended: Counter[tuple[str, str]] = Counter()

    def __iter__(self) -> Iterator[ChildHandle]:
        return iter(list(self._children))

    def __len__(self) -> int:
        return len(self._children)

    def serving(self, noun: str | None = None) -> list[ChildHandle]:
        ordinary = (child for child in self if not (child.given or child.is_replaced))
        return [child for child in ordinary if noun in (None, child.noun)]

    def totals(self) -> Counter[tuple[str, str]]:
        return sum(map(_totals_of, self), self._totals_of_ended)

    def look_after(self, seconds: float) -> None:
        """Notice children that have ended, frozen or asked to be replaced. It needs no database."""
        for child in self:
            status = child.process.poll()
            self.fatal_error = self.fatal_error or child.header.fatal_error.decode(errors="replace")
            if status is not None:
                self._bury(child, status)
                continue
            child.header.steady_until = self._leases.steady_until
            child.listen(seconds)
            child.kill_if_frozen_for_too_long()
            if not (child.is_replaced or child.given):
                self._replace_if_unwell(child)

    def replace(self, child: ChildHandle) -> None:
        """Let it finish what it has started, and have the rest of its rows rescued."""
        if not child.is_replaced:
            child.is_replaced = True
            child.retire()  # Before the report, so that it starts nothing that is not in it.
            self._leases.reports[child.lease] = child.report(None)
            self.changed_at = monotonic()

    def retire_all(self) -> None:
        """The worker is stopping. Each hands back its own rows, and none takes over from it."""
        for child in self:
            child.is_replaced = True
            child.retire()

    def start_missing(self) -> None:
        for noun, start_at in self._next_start_at.items():
            while monotonic() >= start_at and len(self.serving(noun)) < self.options.processes:
                lanes = self._quarantine.suspect_lanes(noun)
                self._children.append(ChildHandle(self.options, noun, self._leases.open(), lanes))

    def start_isolated(self) -> bool:
        """Start a process for each group of quarantined rows, and return whether there was any."""
        found = False
        for noun in self.options.selection.nouns:
            while self._has_room_to_isolate(noun) and self._quarantine.has_rows(noun):
                # If the claim fails, the lease is reported, and so is not left holding rows.
                lease, self._spare_lease = self._spare_lease or self._leases.open(), None
                self._leases.reports[lease] = Report(noun, Ending.STOPPED, True, [], [], [])
                rows = self._quarantine.claim_group(noun, lease)
                del self._leases.reports[lease]
                if not rows:
                    self._spare_lease = lease
                    break
                self._children.append(ChildHandle(self.options, noun, lease, given=rows))
                found = True
        return found

    def forget_leases(self, lost: set[int]) -> None:
        for child in self:
            if child.lease in lost:
                self.replace(child)
        if self._spare_lease in lost:
            self.close_spare_lease()

    def close_spare_lease(self) -> None:
        if self._spare_lease:
            self._leases.close_unused(self._spare_lease)
            self._spare_lease = None

    def _has_room_to_isolate(self, noun: str) -> bool:
        return sum(bool(child.given) and child.noun == noun for child in self) < MOST_ISOLATED

    def _replace_if_unwell(self, child: ChildHandle) -> None:
        retiring = sum(each.is_replaced and each.noun == child.noun for each in self)
        if child.header.request == Request.CONNECTION_LOST:
            self._reporter.outage(child.header.outage.decode(errors="replace"))
            self._next_start_at[child.noun] = child.started_at + SHORTEST_LIFE
            self.replace(child)
        elif retiring < MOST_RETIRING * self.options.processes:
            if child.header.is_retired:  # By a signal that was sent to it alone.
                self.replace(child)
            elif child.is_frozen:
                logger.warning("%s has stopped answering, so another takes over", child)
                self._quarantine.suspect(child.noun, child.newest_lane())
                self.replace(child)
            elif child.header.request == Request.REPLACE_ME:
                logger.warning(
                    "%s has a stuck call or too much memory, so another takes over", child
                )
                self.replace(child)

    def _bury(self, child: ChildHandle, status: int) -> None:
        self._children.remove(child)
        if child.header.has_stuck_call:
            child.process.kill()  # A program that the call waited for must not outlast its timeout.
        self._totals_of_ended += _totals_of(child)
        report = self._leases.reports[child.lease] = child.report(status)
        self.changed_at = monotonic()
        if report.ending == Ending.CRASHED:
            count = len(report.running)
            logger.error("%s %s, with %d rows running", child, how_it_ended(status), count)
            if report.verdict or not child.given:
                self._quarantine.suspect(child.noun, child.newest_lane())
        if not (child.given or child.is_replaced or report.running):
            self._next_start_at[child.noun] = child.started_at + SHORTEST_LIFE


class Chores:
    """The process that prunes and runs the hosts' chores, while it lasts."""

    def __init__(self, options: Options) -> None:
        self.started_at = -inf
        self._options = options
        self._process: Process | None = None

    @property
    def is_running(self) -> bool:
        if self._process and monotonic() - self.started_at > LONGEST_CHORES:
            self._process.kill()
        if self._process and self._process.poll() is not None:
            self._process = None
        return self._process is not None

    def start(self) -> None:
        database, shared = self._options.database, SharedState(0, 1)

        def run(supervisor: socket) -> None:
            with own_connection(database):
                do_chores(database, lambda: shared.header.is_retired)

        self._shared, self.started_at = shared, monotonic()
        self._process = start_process(self._options, run, shared)

    def stop(self) -> None:
        """Each batch has a transaction of its own, so nothing is lost."""
        if self._process:
            self._shared.header.is_retired = True
            self._process.kill()


def _totals_of(child: ChildHandle) -> Counter[tuple[str, str]]:
    counts = zip(OUTCOMES, child.header.totals, strict=True)
    return Counter({(child.noun, outcome): count for outcome, count in counts})
