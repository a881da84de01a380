"""What the threads of one worker share."""

from dataclasses import dataclass, field
from threading import Event

from outbox.worker.floor import Floor
from outbox.worker.journal import Journal
from outbox.worker.lease import Lease
from outbox.worker.selection import Selection


@dataclass
class Crew:
    database: str
    selection: Selection
    lease: Lease
    once: bool
    journal: Journal = field(default_factory=Journal)
    floor: Floor = field(default_factory=Floor)
    stopping: Event = field(default_factory=Event)
    attention: Event = field(default_factory=Event)  # Wakes the supervisor.
    fatal: BaseException | None = None

    def abort(self, error: BaseException) -> None:
        self.fatal = self.fatal or error
        self.stopping.set()
        self.attention.set()
