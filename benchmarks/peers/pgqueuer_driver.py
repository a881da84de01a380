"""PgQueuer at its quickest: asyncpg with a pool, uvloop, batches of 1,000, and durable tables."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks import driver

LEDGER = driver.OPTIONS.get("ledger")
if LEDGER:
    driver.set_up_django("benchmarks.peers.settings")
    from django.core.management import call_command

    from benchmarks.project import handlers

THREADS = 4  # For the ORM, which blocks.


def fill():
    if LEDGER:
        call_command("migrate", run_syncdb=True, verbosity=0)
        handlers.open_accounts()
    uvloop.run(enqueue_all())


async def enqueue_all():
    queries = Queries(AsyncpgDriver(await asyncpg.connect(driver.URL)))
    await queries.install()
    payloads = [json.dumps({"a": n, "b": n}).encode() for n in range(driver.COUNT)]
    await queries.enqueue(["handle"] * driver.COUNT, payloads, [0] * driver.COUNT)


async def work():
    pool = await asyncpg.create_pool(driver.URL, min_size=4, max_size=4)
    manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
    loop, threads = asyncio.get_running_loop(), ThreadPoolExecutor(THREADS)

    async def noop(job):
        driver.handled(json.loads(job.payload)["a"])

    async def book(job):
        await loop.run_in_executor(threads, handlers.book, json.loads(job.payload)["a"])

    manager.entrypoint("handle")(book if LEDGER else noop)
    await manager.run(batch_size=1000)


driver.main({"fill": fill, "work": lambda: uvloop.run(work())})
