from benchmarks import driver
from benchmarks.project.events import Happened
from outbox.consumers import consumer


@consumer(Happened, name="bench.noop")
def noop(event):
    driver.handled()
