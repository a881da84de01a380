"""Writes down how jobs ended, many in one transaction."""

import json
from collections.abc import Sequence
from time import monotonic

from outbox._worker.context import Context
from outbox._worker.jobs.executor import Execution
from outbox._worker.unrecorded import RECORDING

NEVER = 1e9  # Seconds ago.


def record_jobs(context: Context, ended: Sequence[Execution]) -> None:
    queue, reporter = context.queue, context.reporter
    succeeded = [each.row for each in ended if each.outcome is None]
    outcomes = [each.outcome for each in ended if each.outcome]
    with queue.transaction(**RECORDING):
        # A job that has changed workspace is rare, and is never finished by the first try.
        unfinished = len(succeeded) - queue.finish_jobs(succeeded)
        if unfinished or outcomes:
            params = {"lease": context.lease, "jobs": _time_since_last_query(ended)}
            if queue.execute("release_moved_jobs", params):
                queue.finish_jobs(succeeded)
        settled = queue.settle(outcomes)
    reporter.processed(queue, succeeded)
    reporter.settled(queue, settled)
    reporter.counters.time("job", [(each.row.name, each.seconds, 1) for each in ended])


def _time_since_last_query(ended: Sequence[Execution]) -> str:
    now = monotonic()
    return json.dumps(
        [
            {"id": each.row.id, "quiet_for": min(now - each.stopwatch.used_database_at, NEVER)}
            for each in ended
        ]
    )
