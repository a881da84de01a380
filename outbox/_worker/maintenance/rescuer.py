"""Takes back the rows of a process that has ended or gone silent, and finds a crash's cause.

A row that had not started goes straight back. One that was running when its process crashed is
quarantined, and runs again in an isolated process, in ever smaller groups. It loses an attempt only
when it crashes a process in which it ran alone.
"""

import json
from enum import StrEnum
from typing import NamedTuple

from outbox._queue import conf
from outbox._queue.failures import Failure
from outbox._queue.rows import Outcome, Row, failed, quarantined
from outbox._queue.tables import Queue, queues_of
from outbox._worker.reporter import Reporter, logger
from outbox.models import State

# How many quarantined rows share a process, by the number of crashes that they have been near.
GROUP_SIZES = (64, 64, 8, 1)
# When a whole worker dies, nothing says which rows were running. The first time is put down to a
# deploy or a power cut. A row that is present every time is in the end taken for the cause.
FREE_SILENT_DEATHS, MOST_SILENT_DEATHS = 1, 10
WORKER_DIED = Failure("WorkerDied", "The whole worker has died many times while it held this.")


class Ending(StrEnum):
    RETIRED = "retired"  # It lives, and keeps the rows that it has started.
    STOPPED = "stopped"  # It exited, or was killed through no fault of its rows.
    CRASHED = "crashed"


class Report(NamedTuple):
    """What a supervisor saw of one of its children."""

    noun: str
    ending: str
    is_isolated: bool
    running: list[int]
    succeeded: list[int]  # Jobs that had ended, and were yet to be recorded.
    failed: list[int]
    # If it is proved that the one running row caused the crash: a kind of error, and a message.
    verdict: list[str] | None = None


def rescue(database: str, reporter: Reporter, *, trust_expiry: bool) -> bool:
    """Return whether there was anything to rescue."""
    queues = queues_of(database)
    with queues[0].transaction():
        params = {"trust_expiry": trust_expiry, "grace": conf.lease_seconds() / 2}
        leases = queues[0].fetch("leases_to_rescue", params)
    for lease, text in leases:
        report = Report(**json.loads(text)) if text else None
        with queues[0].transaction():
            params = {"lease": lease, "report": text}
            is_alive = report and report.ending == Ending.RETIRED
            if not (is_alive or queues[0].execute("take_over_lease", params)):
                continue
            settled = {queue: _take_back(queue, lease, report) for queue in queues}
            if is_alive:
                queues[0].execute("clear_report", params)
        for queue, outcomes in settled.items():
            reporter.settled(queue, outcomes)
        if not report and any(settled.values()):
            counts = map(len, settled.values())
            logger.warning("A lease has expired; rescued %d events and %d jobs", *counts)
    return bool(leases)


def group_size(crashes: int) -> int:
    return GROUP_SIZES[min(crashes, len(GROUP_SIZES) - 1)]


def _take_back(queue: Queue, lease: int, report: Report | None) -> list[Outcome]:
    if report and report.noun != queue.noun:
        return []
    found = queue.fetch("leased_by", {"lease": lease}, indexed=_where_to_look(queue, report))
    rows = {columns[1]: Row(*columns) for columns in found}
    if report is None:
        return queue.settle([_after_silent_death(row, queue) for row in rows.values()])

    def take(ids: list[int]) -> list[Row]:
        return [rows.pop(each) for each in ids if each in rows]

    outcomes = []
    if report.ending == Ending.RETIRED:
        take([*report.running, *report.succeeded, *report.failed])
    else:
        queue.finish_jobs([rows[each] for each in report.succeeded if each in rows])
    if report.ending == Ending.CRASHED:
        outcomes = [_after_crash(row, report, queue) for row in take(report.running)]
    queue.release(list(rows.values()))
    return queue.settle(outcomes)


def _where_to_look(queue: Queue, report: Report | None) -> str:
    """Return the condition of the smallest index that has all of a lease's rows."""
    if queue.noun == "job":
        return "worker_id IS NOT NULL"
    return "state = 'suspect'" if report and report.is_isolated else "state IN ('ready', 'suspect')"


def _after_crash(row: Row, report: Report, queue: Queue) -> Outcome:
    if report.verdict:
        return _blamed(row, Failure(*report.verdict[:2]), queue)  # type: ignore[arg-type]
    crashes = row.crashes + 1
    while group_size(crashes) > 1 and group_size(crashes) >= len(report.running):
        crashes += 1  # A group of that size would narrow nothing down.
    return quarantined(row, crashes)


def _after_silent_death(row: Row, queue: Queue) -> Outcome:
    if row.crashes >= MOST_SILENT_DEATHS:
        return _blamed(row, WORKER_DIED, queue)
    if row.crashes < FREE_SILENT_DEATHS:
        return Outcome(row, State.READY, row.crashes + 1)
    return quarantined(row, row.crashes + 1)


def _blamed(row: Row, failure: Failure, queue: Queue) -> Outcome:
    """Its next attempts run alone too."""
    outcome = failed(row, [failure], queue.retries_for(row.name))
    state = State.SET_ASIDE if outcome.state == State.SET_ASIDE else State.QUARANTINED
    return outcome._replace(state=state, crashes=max(row.crashes, len(GROUP_SIZES) - 1))
