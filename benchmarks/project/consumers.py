from benchmarks.project.events import Happened
from benchmarks.project.handlers import handle
from outbox.consumers import consumer


@consumer(Happened, name="bench.handle")
def consume(event):
    handle(event.payload.a)
