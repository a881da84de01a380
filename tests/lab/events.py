from outbox.events import Event


class Poked(Event, type="lab.poked"):
    number: int = 0
    script: str = ""


class Rushed(Poked, type="lab.rushed"):
    """Its consumer has a short timeout."""


class NoteAdded(Event, type="lab.note_added"):
    note_id: int


class Gathered(Poked, type="lab.gathered"):
    """Its consumer takes batches."""


class Heaped(Poked, type="lab.heaped"):
    """Its consumer takes batches, and has a long timeout."""
