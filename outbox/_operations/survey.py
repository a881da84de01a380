"""Counts one table's unfinished rows in bounded time, however many there are."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from outbox._operations.criteria import view_of
from outbox._queue.tables import Queue
from outbox.models import State

SAMPLE_PAGES = 1500
EXACT_ROWS = 120_000  # Beyond this many in one table, the largest states are estimated.
MOST_LANES = 10_000
RECENT_ROWS = 10_000

PARTS = {
    "state IN ('ready', 'suspect')": [State.READY, State.QUARANTINED],
    "state = 'scheduled'": [State.SCHEDULED],
    "state = 'held'": [State.HELD],
    "state = 'set_aside'": [State.SET_ASIDE],
}


class Group(NamedTuple):
    """Rows that are alike. One with a workspace says only how many that workspace has."""

    state: str
    workspace: str | None
    name: str
    waits_for: str
    cause: str
    running: bool
    failing: bool
    rows: int
    example: str
    estimated: bool = False

    @property
    def view(self) -> str:
        return view_of(self.state, running=self.running, failing=self.failing)


@dataclass
class Survey:
    groups: list[Group]
    lag: float  # Seconds for which the oldest due row has waited.
    waiting_by_workspace: Counter[str] = field(default_factory=Counter)
    recent_by_workspace: Counter[str] = field(default_factory=Counter)


def survey(queue: Queue, paused_jobs: list[str]) -> Survey:
    """Call it with the OPERATE capability."""
    groups = _count(queue)
    result = Survey(
        [group for group in groups if group.workspace is None], _lag(queue, paused_jobs)
    )
    for group in groups:
        if group.workspace is not None and group.state in (State.READY, State.QUARANTINED):
            result.waiting_by_workspace[group.workspace] += group.rows
    result.recent_by_workspace.update(
        dict(queue.fetch("recent_by_workspace", {"rows": RECENT_ROWS}))
    )
    return result


def _count(queue: Queue) -> list[Group]:
    """A sample of pages shows which states are small enough to count exactly, by their index."""
    [(pages,)] = queue.fetch("table_pages", {"table": queue.table})
    if pages <= SAMPLE_PAGES:
        return _read(queue, "state <> 'processed'", share=1)

    sampled = _read(queue, "state <> 'processed'", share=SAMPLE_PAGES / pages)
    parts = {where: [g for g in sampled if g.state in states] for where, states in PARTS.items()}
    groups, budget = [], EXACT_ROWS
    for where, estimate in sorted(parts.items(), key=lambda part: _total(part[1])):
        if _total(estimate) > budget:
            groups += estimate
            continue
        exact = _read(queue, where, most=2 * EXACT_ROWS)
        cut_short = _total(exact) == 2 * EXACT_ROWS
        groups += [group._replace(estimated=cut_short) for group in exact]
        budget -= _total(exact)
    return groups


def _read(queue: Queue, where: str, *, share: float = 0, most: int | None = None) -> list[Group]:
    found = queue.fetch(
        "survey",
        {"percent": 100 * share, "most": most},
        name="type" if queue.noun == "event" else "name",
        sample="TABLESAMPLE SYSTEM (%(percent)s)" if share else "",
        states=where,
    )
    groups = [Group(*columns) for columns in found]
    if 0 < share < 1:
        return [group._replace(rows=round(group.rows / share), estimated=True) for group in groups]
    return groups


def _total(groups: list[Group]) -> int:
    return sum(group.rows for group in groups if group.workspace is None)


def _lag(queue: Queue, paused_jobs: list[str]) -> float:
    params = {"lanes": MOST_LANES, "paused_jobs": paused_jobs if queue.noun == "job" else []}
    ages = queue.fetch("oldest_scheduled", {})
    for state in (State.READY, State.QUARANTINED):
        ages += queue.fetch("oldest_due", params, state=state)
    return float(max([0, *(age for (age,) in ages if age)]))
