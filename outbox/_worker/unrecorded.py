"""What has become of leased rows, from when that is known until the database knows it too."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from outbox._queue.rows import Row
from outbox._queue.sql import id_array
from outbox._queue.tables import UNFLUSHED, Queue

T = TypeVar("T")

# Recording is tried again at the next step, so it need not wait long for a row that is locked.
RECORDING = UNFLUSHED | {"lock_timeout": "100ms"}


class Unrecorded(deque[T]):
    """Any thread may add to it. One thread records."""

    def __init__(self, queue: Queue, row_of: Callable[[T], Row]) -> None:
        super().__init__()
        self._queue = queue
        self._row_of = row_of
        self._may_be_locked = False

    def record(self, write: Callable[[list[T]], None]) -> list[T]:
        """Return what has been written. If the database fails, everything stays for the next try.

        So does a row that another transaction has locked, which must not hold up the others.
        """
        if not (waiting := list(self)):
            return []
        locked = self._locked_among(waiting) if self._may_be_locked else set()
        free = waiting
        if locked:
            free = [each for each in waiting if self._row_of(each).id not in locked]
        self._may_be_locked = True  # If this raises.
        if free:
            write(free)
        self._may_be_locked = bool(locked)
        for _ in waiting:
            self.popleft()
        if locked:
            self.extend([each for each in waiting if self._row_of(each).id in locked])
        return free

    def _locked_among(self, waiting: list[T]) -> set[int]:
        params = {"ids": id_array([self._row_of(each).id for each in waiting])}
        with self._queue.transaction(**RECORDING):
            return {row_id for (row_id,) in self._queue.fetch("locked_by_others", params)}
