"""Procrastinate at its quickest: its own connection pool, uvloop, and many jobs at once."""

from functools import partial

import uvloop
from django.core.management import call_command
from django.db.transaction import atomic

from benchmarks import driver

driver.set_up_django("benchmarks.peers.settings")

from procrastinate import PsycopgConnector
from procrastinate.contrib.django import app

from benchmarks.peers.requests_driver import deliver
from benchmarks.project import handlers

CONCURRENCY = 50


async def noop(a, b):
    driver.handled(a)


def book(a, b):
    handlers.book(a)


def send(a, b):
    deliver(a)


task = app.task(name="handle")(
    book if driver.OPTIONS.get("ledger") else send if driver.OPTIONS.get("ports") else noop
)


def install():
    call_command("migrate", run_syncdb=True, verbosity=0)
    handlers.open_accounts()


def fill():
    install()
    task.batch_defer(*({"a": n, "b": n} for n in range(driver.COUNT)))


def defer(number):
    task.defer(a=number, b=number)


async def work():
    connector = PsycopgConnector(conninfo=driver.URL, min_size=4, max_size=10)
    with app.replace_connector(connector) as worker:
        async with worker.open_async():
            await worker.run_worker_async(concurrency=CONCURRENCY)


driver.main(
    {
        "install": install,
        "fill": fill,
        "work": lambda: uvloop.run(work()),
        "produce": partial(driver.produce, atomic, defer),
        "cost": partial(driver.cost, atomic, handlers.change, defer),
    }
)
