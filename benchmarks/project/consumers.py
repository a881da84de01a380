from benchmarks import driver
from benchmarks.project.events import Happened, Misbehaved
from benchmarks.project.handlers import book_all, handle
from benchmarks.project.misbehaviour import WAYS
from outbox.consumers import batch_consumer, consumer

if driver.OPTIONS.get("batched"):

    @batch_consumer(Happened, name="bench.handle")
    def consume_all(events):
        book_all([event.payload.a for event in events])

else:

    @consumer(Happened, name="bench.handle")
    def consume(event):
        handle(event.payload.a)


@consumer(Misbehaved, name="bench.misbehave", timeout=5)
def misbehave(event):
    WAYS[event.payload.way]()
