"""Jobs with the same workspace, name and key collapse when one of them is claimed.

Collapsing at insert would lose a change whose twin is claimed before the change commits.
"""

import json
from collections import defaultdict
from typing import NamedTuple

from outbox.sql import id_array
from outbox.worker.queue import Queue
from outbox.worker.rows import Row


class Twin(NamedTuple):
    id: int
    lane: str
    worker: int | None


def collapse_twins(queue: Queue, claimed: list[Row]) -> list[Row]:
    """Return the rows to run: for each key, only the newest twin, and only if none is running.

    The newest runs as itself, so an idempotency key never goes out with two sets of arguments.
    """
    keyed = [row for row in claimed if row.key is not None]
    if not keyed:
        return claimed
    claimed_ids = {row.id for row in keyed}
    collapsed, survivors, leased = [], [], []
    for twins in _lock_twins(queue, keyed):
        waiting = [twin for twin in twins if twin.worker is None or twin.id in claimed_ids]
        newest = max(waiting)
        collapsed += [{"id": twin.id, "newest": newest.id} for twin in waiting if twin != newest]
        survivors.append(newest.id)
        has_room = any(twin.id in claimed_ids and twin.lane == newest.lane for twin in waiting)
        if has_room and len(waiting) == len(twins):
            leased.append(newest.id)

    if set(leased) == claimed_ids and not collapsed:
        return claimed
    queue.execute("collapse_twins", {"twins": json.dumps(collapsed)})
    params = {"ids": id_array(survivors), "leased": id_array(leased), "worker": keyed[0].worker}
    forward = [Row(*columns) for columns in queue.fetch("bring_twins_forward", params)]
    return [row for row in claimed if row.key is None] + [row for row in forward if row.worker]


def _lock_twins(queue: Queue, rows: list[Row]) -> list[list[Twin]]:
    keys = sorted({(row.workspace, row.name, row.key or "") for row in rows})
    wanted = [{"workspace": workspace, "name": name, "key": key} for workspace, name, key in keys]
    groups = defaultdict(list)
    for workspace, name, key, *twin in queue.fetch("lock_twins", {"keys": json.dumps(wanted)}):
        groups[workspace, name, key].append(Twin(*twin))
    return list(groups.values())
