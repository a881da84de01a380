"""PgQueuer at its quickest: asyncpg with a pool, uvloop, batches of 1,000, and durable tables."""

import json

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks import driver


async def _fill():
    queries = Queries(AsyncpgDriver(await asyncpg.connect(driver.URL)))
    await queries.install()
    payloads = [json.dumps({"a": n, "b": n}).encode() for n in range(driver.COUNT)]
    await queries.enqueue(["noop"] * driver.COUNT, payloads, [0] * driver.COUNT)


async def _work():
    pool = await asyncpg.create_pool(driver.URL, min_size=4, max_size=4)
    manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))

    @manager.entrypoint("noop")
    async def noop(job):
        json.loads(job.payload)
        driver.handled()

    await manager.run(batch_size=1000)


driver.main({"fill": lambda: uvloop.run(_fill()), "work": lambda: uvloop.run(_work())})
