"""What a row may have to wait for, and the lanes in which rows wait their turn.

Both are stored as text, which only this module builds and reads.
"""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    TYPE = "type"
    CONSUMER = "consumer"
    JOB = "job"
    READER = "readable arguments for"  # Of a job whose payload this code does not understand.
    UNKNOWN = "unknown"  # To this release. A later one has held the row.
    WORKSPACE = "workspace"  # Sorts last, which lets a query leave out thousands of them.


class Need(NamedTuple):
    kind: Kind
    name: str
    event_type: str = ""  # Of a consumer.

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + (f" of {self.event_type}" if self.event_type else "")

    @classmethod
    def parse(cls, text: str) -> "Need":
        kind = next((kind for kind in Kind if text.startswith(f"{kind} ")), Kind.UNKNOWN)
        name = text.removeprefix(f"{kind} ")
        return cls(kind, *name.split(" of ", 1)) if kind == Kind.CONSUMER else cls(kind, name)

    @classmethod
    def of_row(cls, noun: str, name: str, waits_for: str) -> "Need":
        """Return what a held row waits for, or else what any row of that name needs."""
        if waits_for:
            return cls.parse(waits_for)
        return cls(Kind.TYPE if noun == "event" else Kind.JOB, name)

    @property
    def pause(self) -> "Need":
        """The pause that would hold back a row with this need."""
        return Need(self.kind, self.name)


class JobLane(NamedTuple):
    """Each job has lanes of its own. An event's lane is its workspace."""

    job: str
    key: str = ""  # With none, it sorts before all the job's lanes.

    def __str__(self) -> str:
        return f"{self.job} {self.key}"

    @classmethod
    def parse(cls, text: str) -> "JobLane":
        return cls(*text.split(" ", 1))
