from outbox.events import Event


class Happened(Event, type="bench.happened"):
    a: int
    b: int


class Misbehaved(Event, type="bench.misbehaved"):
    way: str
