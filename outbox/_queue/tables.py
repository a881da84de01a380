"""The statements that events and jobs share, bound to one table of one database."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from psycopg import Cursor

from outbox._queue import conf, registry, sql
from outbox._queue.retries import EVENT_RETRIES, JOB_RETRIES, RetryPolicy
from outbox._queue.rows import Outcome, Row
from outbox.capabilities import WORK
from tenancy._database.context import milliseconds

# A queue swings between empty and huge faster than its statistics do, so leave the planner only
# the index. The policies inflate its estimates, which would also set off JIT on every claim.
PLANNER = {
    "jit": "off",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "plan_cache_mode": "force_generic_plan",
}
# A commit that the server may lose in a crash. docs/architecture.md says when that is safe.
UNFLUSHED = {"synchronous_commit": "off"}


@dataclass(frozen=True)
class Queue:
    noun: str  # "event" or "job"
    database: str

    @property
    def table(self) -> str:
        return f"outbox_{self.noun}"

    def retries_for(self, name: str) -> RetryPolicy:
        if self.noun == "event":
            return EVENT_RETRIES
        return registry.jobs[name].retries if name in registry.jobs else JOB_RETRIES

    def transaction(self, **tuning: str) -> AbstractContextManager[None]:
        """Open a transaction of the worker's own. Every method below needs one."""
        limits = {
            "lock_timeout": "500ms",
            "statement_timeout": "0",
            # A frozen worker's locks must be gone by the time that its lease has expired.
            "idle_in_transaction_session_timeout": milliseconds(conf.lease_seconds() / 2),
        }
        return WORK(using=self.database, tuning=PLANNER | limits | tuning)

    def fetch(self, name: str, params: dict[str, Any], /, **fragments: str) -> list[Any]:
        return self._run(name, params, fragments).fetchall()

    def execute(self, name: str, params: dict[str, Any], **fragments: str) -> int:
        return self._run(name, params, fragments).rowcount

    def settle(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """End leases without success, and return the outcomes whose rows were still ours."""
        if not outcomes:
            return []
        records = json.dumps([outcome.as_record() for outcome in outcomes])
        settled = {row_id for (row_id,) in self.fetch("settle", {"outcomes": records})}
        return [outcome for outcome in outcomes if outcome.row.id in settled]

    def release(self, rows: Sequence[Row]) -> None:
        """Hand back rows of one lease just as they were claimed."""
        if rows:
            self.execute("release", fenced(rows))

    def finish_jobs(self, rows: Sequence[Row]) -> int:
        """Mark jobs of one lease processed, and return how many of them were still ours."""
        name = "finish_jobs" if conf.retention_seconds() else "finish_and_delete_jobs"
        return self.execute(name, fenced(rows)) if rows else 0

    def _run(self, name: str, params: dict[str, Any], fragments: dict[str, str]) -> Cursor[Any]:
        columns = sql.query(f"{self.noun}_columns")
        statement = sql.query(name, table=self.table, columns=columns, **fragments)
        return sql.run_prepared(self.database, statement, params)


def queues_of(database: str) -> list[Queue]:
    return [Queue("event", database), Queue("job", database)]


def fenced(rows: Sequence[Row]) -> dict[str, Any]:
    return {"lease": rows[0].lease, "ids": sql.id_array([row.id for row in rows])}
