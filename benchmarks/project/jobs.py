from benchmarks import driver
from outbox.jobs import job


@job(name="bench.noop")
def noop(*, a: int, b: int):
    driver.handled(a)
