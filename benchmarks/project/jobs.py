from benchmarks import driver
from benchmarks.project.misbehaviour import WAYS
from outbox.jobs import job


@job(name="bench.noop")
def noop(*, a: int, b: int):
    driver.handled(a)


@job(name="bench.misbehave", timeout=5)
def misbehave(*, way: str):
    WAYS[way]()
