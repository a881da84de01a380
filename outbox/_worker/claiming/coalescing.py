"""Jobs with the same workspace, name and key become one when any of them is claimed.

Coalescing at insert would lose a change that commits after the earlier job has been claimed.
"""

import json
from collections import defaultdict
from typing import NamedTuple

from outbox._queue.rows import Row
from outbox._queue.sql import id_array
from outbox._queue.tables import Queue


class Keyed(NamedTuple):
    id: int
    lane: str
    lease: int | None


def coalesce(queue: Queue, claimed: list[Row]) -> list[Row]:
    """Return the rows to run: for each key, only the newest job, and only if none is running.

    The newest runs as itself, so an idempotency key never goes out with two sets of arguments.
    """
    keyed = [row for row in claimed if row.key is not None]
    if not keyed:
        return claimed
    claimed_ids = {row.id for row in keyed}
    older, survivors, leased = [], [], []
    for jobs in _lock_by_key(queue, keyed):
        waiting = [job for job in jobs if job.lease is None or job.id in claimed_ids]
        newest = max(waiting)
        older += [{"id": job.id, "newest": newest.id} for job in waiting if job != newest]
        survivors.append(newest.id)
        has_room = any(job.id in claimed_ids and job.lane == newest.lane for job in waiting)
        if has_room and len(waiting) == len(jobs):
            leased.append(newest.id)

    if set(leased) == claimed_ids and not older:
        return claimed
    queue.execute("collapse_older", {"older": json.dumps(older)})
    params = {"ids": id_array(survivors), "leased": id_array(leased), "lease": keyed[0].lease}
    forward = [Row(*columns) for columns in queue.fetch("bring_newest_forward", params)]
    return [row for row in claimed if row.key is None] + [row for row in forward if row.lease]


def _lock_by_key(queue: Queue, rows: list[Row]) -> list[list[Keyed]]:
    keys = sorted({(row.workspace, row.name, row.key or "") for row in rows})
    wanted = [{"workspace": workspace, "name": name, "key": key} for workspace, name, key in keys]
    groups = defaultdict(list)
    for workspace, name, key, *job in queue.fetch("lock_same_key", {"keys": json.dumps(wanted)}):
        groups[workspace, name, key].append(Keyed(*job))
    return list(groups.values())
