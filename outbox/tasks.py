"""A backend for Django 6's `django.tasks`. Each of its queues is one job, called tasks.QUEUE."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from traceback import format_exception
from typing import Any

from django.db import connections, transaction
from django.tasks import Task, TaskContext, TaskResult, TaskResultStatus
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.base import TaskError
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json
from django.utils.module_loading import import_string

from outbox._queue import registry
from outbox.errors import PermanentError
from outbox.jobs import current_job, job
from tenancy._database.blocks import in_transaction
from tenancy._database.commit_hooks import hook_origin
from tenancy.transaction import current_database, in_unit_of_work, unit_of_work

__all__ = ["OutboxBackend"]


class OutboxBackend(BaseTaskBackend):  # type: ignore[misc]
    """OPTIONS takes the arguments of `@job`."""

    supports_defer = True
    supports_async_task = True

    def declare_jobs(self) -> None:
        for queue in self.queues or ["default"]:
            job(name=self._job_name(queue), **self.options)(run_task)

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: dict[str, Any]) -> TaskResult:
        self.validate_task(task)
        now = timezone.now()
        carrier = registry.jobs[self._job_name(task.queue_name if self.queues else "default")]
        with _callers_transaction():
            job_id = carrier.using(delay=(task.run_after or now) - now).enqueue(
                path=task.module_path,
                backend=self.alias,
                queue=task.queue_name,
                args=normalize_json(args),
                kwargs=normalize_json(kwargs),
            )
        result = _result(task, job_id, now, args, kwargs)
        task_enqueued.send(type(self), task_result=result)
        return result

    def _job_name(self, queue: str) -> str:
        return f"tasks.{queue}" if self.alias == "default" else f"tasks.{self.alias}.{queue}"


def _callers_transaction() -> AbstractContextManager[Any]:
    """Standard tasks are also enqueued from commit hooks, and with no transaction at all."""
    origin = hook_origin.get()
    if origin and len(origin.workspaces) == 1 and not in_unit_of_work():
        return unit_of_work(origin.workspaces, using=origin.database)
    using = current_database()
    return nullcontext() if in_transaction(connections[using]) else transaction.atomic(using)


def run_task(
    *, path: str, backend: str, queue: str, args: list[Any], kwargs: dict[str, Any]
) -> None:
    declared, run, now = import_string(path), current_job(), timezone.now()
    if not isinstance(declared, Task):
        raise PermanentError(f"{path} is not a task.")
    task = declared.using(backend=backend, queue_name=queue)
    result = replace(
        _result(task, run.id, run.created_at, args, kwargs),
        status=TaskResultStatus.RUNNING,
        started_at=now,
        last_attempted_at=now,
        worker_ids=["drain_outbox"] * run.attempt,  # Django counts the attempts by these.
    )
    task_started.send(OutboxBackend, task_result=result)
    context = [TaskContext(task_result=result)] if task.takes_context else []
    try:
        task.call(*context, *args, **kwargs)
    except Exception as error:
        kind = f"{type(error).__module__}.{type(error).__qualname__}"
        fault = TaskError(exception_class_path=kind, traceback="".join(format_exception(error)))
        _finish(replace(result, status=TaskResultStatus.FAILED, errors=[fault]))
        raise
    _finish(replace(result, status=TaskResultStatus.SUCCESSFUL))


def _finish(result: TaskResult) -> None:
    task_finished.send(OutboxBackend, task_result=replace(result, finished_at=timezone.now()))


def _result(
    task: Task, job_id: int, enqueued_at: object, args: Sequence[Any], kwargs: dict[str, Any]
) -> TaskResult:
    return TaskResult(
        task=task,
        id=str(job_id),
        status=TaskResultStatus.READY,
        enqueued_at=enqueued_at,
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=args,
        kwargs=kwargs,
        backend=task.backend,
        errors=[],
        worker_ids=[],
    )
