"""Deduplication keys: a repeat writes no row, and gets the id of the first.

The keys have a table of their own, so that they outlast their rows and cost other rows nothing.
"""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from outbox._queue import conf, sql
from outbox._queue.tables import Queue

KEPT_FOR = timedelta(days=7)  # After its row is processed. A longer retention extends it.
FIRST_CHECK_AFTER = timedelta(hours=1)

NewRow = dict[str, Any]


class Key(NamedTuple):
    workspace: str
    name: str
    key: str


def write_once(
    queue: Queue, rows: list[NewRow], write: Callable[[list[NewRow]], list[int]]
) -> list[int]:
    """Have `write` insert the rows that are no repeats, and return an id for each row given."""
    keys = list(map(_key_of, rows))
    ids = _reserve(queue, {key for key in keys if key})

    firsts: dict[Key | int, NewRow] = {}  # A row without a key goes by its position.
    for position, (key, row) in enumerate(zip(keys, rows, strict=True)):
        if key not in ids:
            firsts.setdefault(key or position, row)
    written = dict(zip(firsts, write(list(firsts.values())), strict=True))

    if new := [k._asdict() | {"id": pk} for k, pk in written.items() if isinstance(k, Key)]:
        params = {"queue": queue.noun, "keys": json.dumps(new)}
        sql.execute(queue.database, sql.query("point_keys_at_rows"), params)
    return [(key and ids.get(key)) or written[key or n] for n, key in enumerate(keys)]


def expire_keys(queue: Queue, limit: int) -> bool:
    """Look at one batch of the keys that are due for it, and return whether there may be more."""
    params = {
        "queue": queue.noun,
        "limit": limit,
        "check_after": FIRST_CHECK_AFTER.total_seconds(),
        "kept_for": max(KEPT_FOR.total_seconds(), conf.retention_seconds()),
    }
    with queue.transaction():
        [(count,)] = queue.fetch("expire_keys", params)
    return bool(count == limit)


def _key_of(row: NewRow) -> Key | None:
    key = row.get("deduplication_key")
    return Key(row["workspace"], row.get("type") or row["name"], key) if key else None


def _reserve(queue: Queue, keys: set[Key]) -> dict[Key, int]:
    """Lock the keys until the commit, and return the ids of those that already have a row."""
    params = {
        "queue": queue.noun,
        "keys": json.dumps([key._asdict() for key in sorted(keys)]),
        "check_after": FIRST_CHECK_AFTER.total_seconds(),
    }
    found = sql.fetch(queue.database, sql.query("reserve_keys"), params)
    return {Key(*key): row_id for row_id, *key in found if row_id}
