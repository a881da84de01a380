from benchmarks import driver
from benchmarks.project.events import Happened
from benchmarks.project.handlers import book_all, handle
from outbox.consumers import batch_consumer, consumer

if driver.OPTIONS.get("batched"):

    @batch_consumer(Happened, name="bench.handle")
    def consume_all(events):
        book_all([event.payload.a for event in events])

else:

    @consumer(Happened, name="bench.handle")
    def consume(event):
        handle(event.payload.a)
