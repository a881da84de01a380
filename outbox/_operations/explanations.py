"""Says in a sentence why one row is where it is. Call these with the OPERATE capability."""

from datetime import datetime
from typing import NamedTuple

from django.db.models.functions import Now
from django.utils import timezone

from outbox._operations.wording import duration
from outbox._queue import registry
from outbox._queue.needs import Kind, Need
from outbox.models import OutboxEvent, OutboxJob, Pause, State, Throttle, Worker

Row = OutboxEvent | OutboxJob


class ConsumerState(NamedTuple):
    name: str
    state: str


def explain(row: Row) -> str:
    live = list(Worker.objects.using(row._state.db).filter(expires_at__gt=Now()))
    return _settled(row) or _leased(row, live) or _blocked(row, live) or _queued(row)


def consumer_states(event: OutboxEvent) -> list[ConsumerState]:
    names = [*event.done, *event.consumers]
    if event.state != State.PROCESSED and not event.replayed:
        names += [consumer.name for consumer in registry.consumers_of(event.type)]
    failed, pauses = {error["consumer"] for error in event.errors}, _pauses(event)

    def state_of(name: str) -> str:
        if name in event.done:
            return "done"
        if event.state == State.PROCESSED:
            return "retired"
        if Need(Kind.CONSUMER, name) in pauses:
            return "paused"
        return "failed" if name in failed else "waiting"

    return [ConsumerState(name, state_of(name)) for name in dict.fromkeys(names)]


def _settled(row: Row) -> str | None:
    if isinstance(row, OutboxJob) and row.collapsed_into:
        return f"It was collapsed into job {row.collapsed_into}, a newer one with the same key."
    if row.processed_at:
        return f"It was processed at {_clock(row.processed_at)}."
    if row.state == State.SET_ASIDE:
        return f"It was set aside after {_attempts(row)}, and waits to be retried or discarded."
    return None


def _leased(row: Row, live: list[Worker]) -> str | None:
    if row.worker_id is None:
        return None
    for worker in live:
        if worker.pk == row.worker_id:
            return f"It is running on {worker}."
    return "Its worker has stopped answering. The next live worker will recover it."


def _blocked(row: Row, live: list[Worker]) -> str | None:
    need = Need.of_row(str(row._meta.verbose_name), row.name, row.waits_for)
    for pause in {need.pause, Need(Kind.WORKSPACE, row.workspace)} & _pauses(row):
        return f"It waits because {pause} is paused."
    if row.due_at > timezone.now():
        wait = duration((row.due_at - timezone.now()).total_seconds())
        why = f"backing off after {_attempts(row)}," if row.attempts else "delayed"
        return f"It is {why} until {_clock(row.due_at)}, {wait} from now."
    if not live:
        return "It is due, but no worker is live. Start `manage.py drain_outbox`."
    if need.kind != Kind.WORKSPACE and not any(str(need) in worker.handles for worker in live):
        return f"It waits, at no cost in attempts, because no live worker handles {need}."
    return None


def _queued(row: Row) -> str:
    if isinstance(row, OutboxJob) and (reason := _lane_is_closed(row)):
        return reason
    if row.state == State.QUARANTINED:
        return "It may have crashed a process, so it waits its turn to run in an isolated one."
    return "It is due, and waits its turn."


def _lane_is_closed(job: OutboxJob) -> str | None:
    running = OutboxJob.objects.using(job._state.db).filter(worker_id__isnull=False)
    namesakes = running.filter(workspace=job.workspace, name=job.name, key=job.key)
    if job.key and (other := namesakes.first()):
        return f"It waits for job {other.pk}, which has the same key and is running."
    throttle = Throttle.objects.using(job._state.db).filter(lane=job.lane).first()
    declared = registry.jobs[job.name].lane_limit if job.name in registry.jobs else None
    limit = throttle.concurrency if throttle else declared
    if limit and running.filter(lane=job.lane).count() >= limit:
        return f"Its lane is full: it may run {limit} at a time."
    if throttle and throttle.interval:
        return f"Its lane is throttled to one start every {throttle.interval:.3g} s."
    return None


def _pauses(row: Row) -> set[Need]:
    return {pause.need for pause in Pause.objects.using(row._state.db)}


def _attempts(row: Row) -> str:
    return f"{row.attempts} failed attempt{'' if row.attempts == 1 else 's'}"


def _clock(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
