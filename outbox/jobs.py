"""Declare work that runs after the commit, outside any transaction, and may use the network."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Generic, NamedTuple, NotRequired, ParamSpec, get_type_hints

from django.core.exceptions import ImproperlyConfigured
from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from outbox._queue import registry, sql
from outbox._queue.inserts import destination, insert, optional_key
from outbox._queue.needs import JobLane
from outbox._queue.payloads import STRICT, Codec, stored
from outbox._queue.retries import JOB_RETRIES, RetryPolicy, as_seconds
from outbox._queue.running import Run, current_job, running_event
from outbox.consumers import DEFAULT_TIMEOUT, Envelope, require_plain_function
from tenancy.transaction import current_database
from tenancy.workspaces import Keyed, key_of

__all__ = ["Cause", "Job", "PreparedJob", "Run", "current_job", "enqueue_many", "job"]

P = ParamSpec("P")


class Cause(NamedTuple):
    """The event behind a job, where its envelope is no longer at hand."""

    id: int
    workspace: str
    scope: str


class PreparedJob(NamedTuple):
    """A checked job that `enqueue_many` has yet to write."""

    database: str
    row: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job(Generic[P]):
    name: str
    function: Callable[P, None]
    retries: RetryPolicy
    timeout: float
    lane_limit: int | None
    worker_limit: int | None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Run the function here and now, with no queue."""
        self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Job {self.function.__module__}.{self.function.__qualname__}>"

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> int:
        """Write the job in the open transaction, and return its id."""
        return self.using().enqueue(*args, **kwargs)

    def using(
        self,
        *,
        key: Keyed | None = None,
        deduplication_key: Keyed | None = None,
        delay: float | timedelta = 0,
        lane: Keyed | None = None,
        workspace: Keyed | None = None,
        cause: Envelope[Any] | Cause | None = None,
        database: str | None = None,
    ) -> "JobOptions[P]":
        """Choose how the job is enqueued.

        Waiting jobs with the same workspace, name and `key` collapse into one run, with the newest
        arguments, and never run together. `lane` replaces the workspace as the unit of fairness
        and of `lane_limit`. `cause` is the event that a batch consumer is acting on. If the
        workspace has had this job with this `deduplication_key`, enqueuing it writes nothing and
        returns that one's id.
        """
        if workspace is None and cause is not None:
            workspace = cause.workspace
        seconds = as_seconds(delay)
        return JobOptions(self, key, deduplication_key, seconds, lane, workspace, cause, database)

    def throttle(self, lane: Keyed, *, concurrency: int, per_second: float | None = None) -> None:
        """Give one lane its own limits, across all workers, as of the transaction's commit."""
        if not self.lane_limit or concurrency < 1 or not (per_second is None or per_second > 0):
            raise ValueError("A throttle needs a job with a lane_limit, and limits above zero.")
        interval = 1 / per_second if per_second else 0
        params = {"lane": self.lane_name(lane), "concurrency": concurrency, "interval": interval}
        sql.execute(current_database(), sql.query("set_throttle"), params)

    def unthrottle(self, lane: Keyed) -> None:
        sql.execute(
            current_database(), sql.query("remove_throttle"), {"lane": self.lane_name(lane)}
        )

    def lane_name(self, lane: Keyed) -> str:
        return str(JobLane(self.name, key_of(lane)))

    @cached_property
    def codec(self) -> Codec[dict[str, Any]]:
        """Built on first use, when every name in the annotations exists."""
        hints = get_type_hints(self.function, include_extras=True)
        fields = {
            name: hints[name] if parameter.default is parameter.empty else NotRequired[hints[name]]
            for name, parameter in inspect.signature(self.function).parameters.items()
        }
        arguments = with_config(STRICT)(TypedDict("Arguments", fields))  # type: ignore[operator]
        return Codec(f"The arguments of {self.name}", TypeAdapter(arguments), "forbid")


@dataclass(frozen=True)
class JobOptions(Generic[P]):
    job: Job[P]
    key: Keyed | None
    deduplication_key: Keyed | None
    delay: float
    lane: Keyed | None
    workspace: Keyed | None
    cause: Envelope[Any] | Cause | None
    database: str | None

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> int:
        """Write the job in the open transaction, and return its id."""
        return enqueue_many([self.prepare(*args, **kwargs)])[0]

    def prepare(self, *args: P.args, **kwargs: P.kwargs) -> PreparedJob:
        """Check the job, for `enqueue_many` to write."""
        name, codec = self.job.name, self.job.codec
        if args:
            raise TypeError(f"{name} takes keyword arguments only.")
        database, workspace = destination(self.workspace, self.database)
        cause = self.cause or running_event.get()
        row = {
            "name": name,
            "workspace": workspace,
            "lane": self.job.lane_name(workspace if self.lane is None else self.lane),
            "key": optional_key(self.key),
            "deduplication_key": optional_key(self.deduplication_key),
            "delay": self.delay,
            **stored(codec.encode(codec.check(kwargs))),
            "event_id": cause.id if cause else None,
            "scope": cause.scope if cause else "",
        }
        return PreparedJob(database, row)


def job(
    *,
    name: str,
    attempts: int = JOB_RETRIES.attempts,
    backoff: Sequence[float | timedelta] = JOB_RETRIES.backoff,
    timeout: float = DEFAULT_TIMEOUT,
    lane_limit: int | None = None,
    worker_limit: int | None = None,
) -> Callable[[Callable[P, None]], Job[P]]:
    """Make a function into a job, which runs at least once if its transaction commits.

    `backoff` lists the delays after each failure; the last repeats. `lane_limit` caps how many
    run at once in one lane, across all workers; `worker_limit`, how many in one worker.
    """

    def declare(function: Callable[P, None]) -> Job[P]:
        require_plain_function(function, timeout)
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind != parameter.KEYWORD_ONLY or parameter.annotation is parameter.empty:
                raise ImproperlyConfigured(
                    f"Job {name!r}: {parameter.name} must be keyword-only and annotated, as in "
                    "`def send(*, note_id: int)`."
                )
        if any(limit is not None and limit < 1 for limit in (lane_limit, worker_limit)):
            raise ImproperlyConfigured(f"Job {name!r}: a limit must be at least 1.")
        retries = RetryPolicy(attempts, tuple(map(as_seconds, backoff)))
        declared = Job(name, function, retries, timeout, lane_limit, worker_limit)
        registry.jobs.add(name, declared)
        return declared

    return declare


def enqueue_many(jobs: Iterable[PreparedJob]) -> list[int]:
    """Write prepared jobs, of any names and workspaces, in one statement."""
    prepared = list(jobs)
    if not prepared:
        return []
    if len({each.database for each in prepared}) > 1:
        raise ValueError("These jobs were prepared for different databases.")
    database, _ = destination(prepared[0].row["workspace"], prepared[0].database)
    return insert("jobs", [each.row for each in prepared], database)
