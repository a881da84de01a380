"""Memory that a child shares with its supervisor.

The child notes here each call that it starts. That costs no system call, and the supervisor can
read it even when the child is frozen or has crashed.
"""

import mmap
from ctypes import Structure, c_bool, c_char, c_double, c_int, c_int64, c_uint32, sizeof
from enum import IntEnum
from functools import cache
from time import monotonic
from typing import Any
from zlib import crc32

OUTCOMES = ("processed", "failed", "set_aside", "held")


class Request(IntEnum):
    NONE = 0
    REPLACE_ME = 1  # It has a stuck call or too much memory, and carries on until it is retired.
    CONNECTION_LOST = 2  # It cannot know what it holds, and has stopped claiming.


class Progress(IntEnum):
    FREE = 0
    RUNNING = 1
    SUCCEEDED = 2  # This and the next have yet to be recorded.
    FAILED = 3


class Header(Structure):
    _fields_ = [
        # Written by the supervisor.
        ("is_retired", c_bool),  # It may start nothing more.
        ("steady_until", c_double),  # Until when it may take other workers for dead.
        # Written by the child.
        ("has_finished", c_bool),
        ("has_stuck_call", c_bool),
        ("request", c_int),
        ("heard_at", c_double),
        ("idle_since", c_double),  # When the last claim began that left it with nothing to do.
        ("worked_at", c_double),
        ("totals", c_int64 * len(OUTCOMES)),
        ("outage", c_char * 200),  # For the supervisor to log, which it does once a minute.
        ("fatal_error", c_char * 1000),
    ]


class Slot(Structure):
    """One call. A subclass adds `ids`, for as many rows as a call can have."""

    _fields_ = [
        ("progress", c_int),
        ("lane", c_uint32),
        ("count", c_int),
        ("started_at", c_double),
        ("timeout", c_double),
    ]

    def row_ids(self) -> list[int]:
        return list(self.ids[: self.count])


class SharedState:
    def __init__(self, calls: int, rows_in_a_call: int) -> None:
        layout = _slot_for(rows_in_a_call) * calls
        memory = mmap.mmap(-1, sizeof(Header) + sizeof(layout))
        self.header = Header.from_buffer(memory)
        self.header.heard_at = monotonic()
        self._slots = layout.from_buffer(memory, sizeof(Header))
        self._free: list[Slot] = []
        self._unused = iter(self._slots)

    def take_slot(self) -> Slot:
        try:
            return self._free.pop()
        except IndexError:
            return next(self._unused)  # type: ignore[no-any-return]

    def free_slot(self, slot: Slot) -> None:
        slot.progress = Progress.FREE
        self._free.append(slot)

    def slots(self, *progress: Progress) -> list[Slot]:
        return [slot for slot in self._slots if slot.progress in progress]

    def ask(self, request: Request) -> None:
        self.header.request = max(self.header.request, request)

    def note_stuck_call(self) -> None:
        self.header.has_stuck_call = True
        self.ask(Request.REPLACE_ME)

    def note_outage(self, message: str) -> None:
        self.header.outage = message.encode(errors="replace")[:199]
        self.ask(Request.CONNECTION_LOST)

    def fail(self, message: str) -> None:
        """Have the whole worker stop, with this line."""
        self.header.fatal_error = message.encode(errors="replace")[:999]


def lane_hash(lane: str) -> int:
    return crc32(lane.encode())


@cache
def _slot_for(rows: int) -> Any:
    return type("Slot", (Slot,), {"_fields_": [("ids", c_int64 * rows)]})
