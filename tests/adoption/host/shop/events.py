from outbox.events import Event


class Ordered(Event, type="ordered"):
    item: str
