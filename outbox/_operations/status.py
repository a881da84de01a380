"""Whether the outbox is healthy and, if it is not, why."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from django.db import connections, router
from django.db.models import F, Q
from django.db.models.functions import Now

from outbox._operations.criteria import MAX_LAG, VIEWS
from outbox._operations.survey import Group, Survey, survey
from outbox._operations.wording import about, duration
from outbox._operations.workspace_names import labels_of
from outbox._queue import sql
from outbox._queue.needs import Kind, Need
from outbox._queue.tables import PLANNER, queues_of
from outbox.capabilities import OPERATE
from outbox.models import OutboxEvent, Pause, Worker

LONG_TRANSACTION = 300.0
SHOWN = 10


@dataclass
class FailureGroup:
    queue: str
    name: str
    cause: str
    example: str
    retrying: int = 0
    set_aside: int = 0


@dataclass
class WorkspaceLoad:
    workspace: str
    label: str
    waiting: int
    recent: int  # In the last hour, among the newest rows.


@dataclass
class QueueStatus:
    counts: dict[str, int]
    estimated: list[str]  # The counts that come from a sample.
    lag_seconds: float
    busiest: list[WorkspaceLoad]


@dataclass
class WorkerStatus:
    id: int
    host: str
    pid: int
    started_at: datetime
    silent_seconds: float  # Since its last heartbeat.
    live: bool
    listening: bool | None


@dataclass
class LongTransaction:
    pid: int
    user: str
    application: str
    state: str
    seconds: float


@dataclass
class Finding:
    message: str
    queue: str = ""
    view: str = ""  # Which of the queue's rows show it.


@dataclass
class Status:
    database: str
    queues: dict[str, QueueStatus] = field(default_factory=dict)
    causes: list[FailureGroup] = field(default_factory=list)
    workers: list[WorkerStatus] = field(default_factory=list)
    pauses: list[str] = field(default_factory=list)
    long_transactions: list[LongTransaction] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)  # Any of these makes it unhealthy.
    warnings: list[Finding] = field(default_factory=list)

    @property
    def healthy(self) -> bool:
        return not self.problems


def outbox_databases() -> list[str]:
    return [alias for alias in connections if router.allow_migrate_model(alias, OutboxEvent)]


def status(database: str, max_lag: float = MAX_LAG.total_seconds()) -> Status:
    pauses = list(Pause.objects.using(database).order_by("kind", "name"))
    result = Status(database, pauses=[str(pause) for pause in pauses])
    workers = (
        Worker.objects.using(database)
        .filter(supervisor_id=None)
        .annotate(live=Q(expires_at__gt=Now()), silent=Now() - F("heartbeat_at"))
        .order_by("pk")
    )
    result.workers = [
        WorkerStatus(
            w.pk, w.host, w.pid, w.started_at, w.silent.total_seconds(), w.live, w.listening
        )
        for w in workers
    ]
    # As the login itself: the restricted role sees no other session.
    found = sql.fetch(database, sql.query("long_transactions"), {"seconds": LONG_TRANSACTION})
    result.long_transactions = [LongTransaction(*columns) for columns in found]

    handled = {need for worker in workers if worker.live for need in worker.handles}
    paused_jobs = [pause.name for pause in pauses if pause.kind == Pause.Kind.JOB]
    with OPERATE(using=database, tuning=PLANNER):
        surveys = {q.noun: survey(q, paused_jobs) for q in queues_of(database)}
    for noun, found_in_queue in surveys.items():
        result.queues[noun] = _summarize(found_in_queue)
        result.causes += _causes(noun, found_in_queue.groups)
        result.problems += _problems(noun, result.queues[noun], max_lag)
        result.problems += _unhandled(noun, found_in_queue.groups, handled, result.pauses)
    result.causes.sort(key=lambda cause: -cause.retrying - cause.set_aside)
    del result.causes[2 * SHOWN :]
    result.warnings += _warnings(result)
    return result


def _summarize(found: Survey) -> QueueStatus:
    counts = {view: 0 for view in VIEWS if view not in ("stuck", "processed")}
    for group in found.groups:
        counts[group.view] += group.rows
    waiting, recent = found.waiting_by_workspace, found.recent_by_workspace
    loads = [WorkspaceLoad(key, key, waiting[key], recent[key]) for key in {*waiting, *recent}]
    loads.sort(key=lambda load: (-load.waiting, -load.recent, load.workspace))
    estimated = sorted({group.view for group in found.groups if group.estimated})
    del loads[SHOWN // 2 :]
    labels = labels_of(load.workspace for load in loads)
    for load in loads:
        load.label = labels[load.workspace]
    return QueueStatus(counts, estimated, found.lag, loads)


def _causes(noun: str, groups: list[Group]) -> list[FailureGroup]:
    causes: dict[tuple[str, str], FailureGroup] = {}
    for group in groups:
        if group.cause and (group.failing or group.view == "set_aside"):
            example = group.example.removeprefix(group.cause).removeprefix(": ")
            new = FailureGroup(noun, group.name, group.cause, example)
            cause = causes.setdefault((group.name, group.cause), new)
            cause.set_aside += group.rows if group.view == "set_aside" else 0
            cause.retrying += group.rows if group.view != "set_aside" else 0
    return list(causes.values())


def _problems(noun: str, queue: QueueStatus, max_lag: float) -> Iterator[Finding]:
    if count := queue.counts["set_aside"]:
        rows = about(count, noun, estimated="set_aside" in queue.estimated)
        yield Finding(f"{rows} set aside.", noun, "set_aside")
    if queue.lag_seconds > max_lag:
        waited = duration(queue.lag_seconds)
        yield Finding(f"The oldest due {noun} has waited {waited}.", noun, "waiting")


def _unhandled(
    noun: str, groups: list[Group], handled: set[str], pauses: list[str]
) -> Iterator[Finding]:
    """Work that is neither paused nor of a kind that some live worker runs."""
    stranded: Counter[tuple[str, str]] = Counter()
    for group in groups:
        need = Need.of_row(noun, group.name, group.waits_for)
        is_met = str(need) in handled or (handled and need.kind == Kind.WORKSPACE)
        if (
            group.view not in ("delayed", "set_aside")
            and not is_met
            and str(need.pause) not in pauses
        ):
            stranded[str(need) if handled else "", group.view] += group.rows
    for (unmet, view), count in stranded.most_common(SHOWN):
        reason = f"no live worker handles {unmet}" if unmet else "no worker is live"
        yield Finding(f"{about(count, noun)} {view}, and {reason}.", noun, view)


def _warnings(status: Status) -> Iterator[Finding]:
    for worker in status.workers:
        if worker.live and worker.listening is False:
            yield Finding(f"Wake-ups are degraded: worker {worker.id} cannot LISTEN, so it polls.")
    for each in status.long_transactions:
        yield Finding(
            f"A transaction (pid {each.pid}, user {each.user}) has been open for "
            f"{duration(each.seconds)}, and is holding back vacuum."
        )
    for pause in status.pauses:
        yield Finding(f"Paused: {pause}.")
