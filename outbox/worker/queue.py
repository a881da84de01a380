"""The statements that events and jobs share, bound to one table of one database."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from psycopg import Cursor

from outbox import conf, registry, sql
from outbox.capabilities import WORK
from outbox.models import State
from outbox.retries import EVENT_RETRIES, JOB_RETRIES, RetryPolicy
from outbox.worker.failures import CRASH
from outbox.worker.rows import Outcome, Row, failed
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


def frozen_worker_guard() -> dict[str, str]:
    """A frozen worker's locks must be gone by the time that its lease has expired."""
    return {"idle_in_transaction_session_timeout": milliseconds(conf.lease_seconds() / 2)}


@dataclass(frozen=True)
class Queue:
    noun: str
    table: str
    database: str
    retries_for: Callable[[str], RetryPolicy]
    # How many crashes a row may be near before it is a suspect. Most are nobody's fault, and
    # jobs are too slow to run one by one after each.
    free_crashes: int

    def transaction(self, **tuning: str) -> AbstractContextManager[None]:
        return WORK(using=self.database, tuning=PLANNER | frozen_worker_guard() | tuning)

    def fetch(self, name: str, params: dict[str, Any], /, **fragments: str) -> list[Any]:
        return self._run(name, params, fragments).fetchall()

    def execute(self, name: str, params: dict[str, Any], **fragments: str) -> int:
        return self._run(name, params, fragments).rowcount

    def _run(self, name: str, params: dict[str, Any], fragments: dict[str, str]) -> Cursor[Any]:
        columns = sql.query(f"{self.noun}_columns")
        statement = sql.query(name, table=self.table, columns=columns, **fragments)
        return sql.run_prepared(self.database, statement, params)

    def finish(self, rows: Sequence[Row], done: Sequence[str] | None = None) -> int:
        """Mark rows processed, and return how many of them were still ours."""
        name = "finish" if conf.retention_seconds() else "finish_and_delete"
        progress = "" if done is None else ", done = %(done)s"
        return self.update_leased(name, rows, {"done": json.dumps(done)}, progress=progress)

    def update_leased(
        self, name: str, rows: Sequence[Row], params: dict[str, Any], **fragments: str
    ) -> int:
        ids_by_worker = defaultdict(list)
        for row in rows:
            ids_by_worker[row.worker].append(row.id)
        return sum(
            self.execute(name, params | {"worker": worker, "ids": sql.id_array(ids)}, **fragments)
            for worker, ids in ids_by_worker.items()
        )

    def settle(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """End leases without success, and return the outcomes whose rows were still ours."""
        if not outcomes:
            return []
        records = json.dumps([outcome.as_record() for outcome in outcomes])
        settled = {row_id for (row_id,) in self.fetch("settle", {"outcomes": records})}
        return [outcome for outcome in outcomes if outcome.row.id in settled]

    def released(self, row: Row, *, crashed: bool = False) -> Outcome:
        """Hand a row back at no cost in attempts."""
        crashes = row.crashes + crashed
        return Outcome(row, State.SUSPECT if crashes > self.free_crashes else State.READY, crashes)

    def must_run_alone(self, row: Row) -> bool:
        """Whether a worker died while this was the only suspect that it held."""
        return row.crashes > self.free_crashes + 1

    def recover(
        self, workers: list[int], *, crashed: bool, blame: bool, keep: Collection[int] = ()
    ) -> list[Outcome]:
        """End every lease of these workers, except on the rows in `keep`."""
        outcomes = []
        for *columns, alone in self.fetch("leased_by", {"workers": sql.id_array(workers)}):
            row = Row(*columns)
            if row.id in keep:
                continue
            outcomes.append(
                self._blamed(row) if alone and blame else self.released(row, crashed=crashed)
            )
        return self.settle(outcomes)

    def _blamed(self, row: Row) -> Outcome:
        outcome = failed(row, [CRASH], self.retries_for(row.name))
        if outcome.state == State.SET_ASIDE:
            return outcome._replace(crashes=row.crashes)
        return outcome._replace(state=State.SUSPECT, crashes=row.crashes)


def event_queue(database: str) -> Queue:
    return Queue("event", "outbox_event", database, lambda _: EVENT_RETRIES, free_crashes=0)


def job_queue(database: str) -> Queue:
    def retries_for(name: str) -> RetryPolicy:
        return registry.jobs[name].retries if name in registry.jobs else JOB_RETRIES

    return Queue("job", "outbox_job", database, retries_for, free_crashes=1)
