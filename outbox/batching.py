"""Let hundreds of concurrent jobs share a few queries."""

from collections.abc import Callable, Sequence
from threading import Lock
from time import sleep
from typing import Generic, TypeVar

from django.db import connections

from outbox.running import current_job, off_the_clock
from tenancy._database.blocks import in_transaction
from tenancy.errors import OutcomeUnknown
from tenancy.transaction import unit_of_work

A = TypeVar("A")
R = TypeVar("R")

# While calls come thick and fast, a batch waits this many seconds for more.
# Most of a batch's cost is fixed.
LINGER = 0.008


class _Call(Generic[A, R]):
    """A bare lock does the waiting, since a Future and an Event each build a Condition."""

    result: R

    def __init__(self, workspace: str, argument: A) -> None:
        self.workspace = workspace
        self.argument = argument
        self.answered = False
        self.error: BaseException | None = None
        self.asleep = Lock()
        self.asleep.acquire()


class in_batches(Generic[A, R]):
    """Turn a function over many arguments into one that a job calls with a single argument.

    Calls that arrive while a batch is running form the next one. The function runs in a unit of
    work over its callers' workspaces, and returns one result for each argument, in order. If it
    fails, each call is tried alone, so only the guilty job sees the error.
    """

    def __init__(self, function: Callable[[Sequence[A]], Sequence[R]]) -> None:
        self._function = function
        self._lock = Lock()
        self._waiting: list[_Call[A, R]] = []
        self._running = False
        self._was_shared = False

    def __call__(self, argument: A) -> R:
        if any(map(in_transaction, connections.all(initialized_only=True))):
            raise RuntimeError(
                "An in_batches function opens its own unit of work, shared with other jobs. "
                "Call it outside any transaction."
            )
        call: _Call[A, R] = _Call(current_job().workspace, argument)
        with self._lock:
            self._waiting.append(call)
            must_wait, self._running = self._running, True
        if must_wait:
            with off_the_clock():
                call.asleep.acquire()
        if not call.answered:
            self._lead()
        if call.error:
            raise call.error
        return call.result

    def _lead(self) -> None:
        if self._was_shared:
            with off_the_clock():
                sleep(LINGER)
        with self._lock:
            batch, self._waiting = self._waiting, []
        self._was_shared = len(batch) > 1
        self._run(batch)
        with self._lock:
            self._running = bool(self._waiting)
            next_leader = self._waiting[:1]
        for call in next_leader + batch:
            call.asleep.release()

    def _run(self, batch: list[_Call[A, R]]) -> None:
        try:
            with unit_of_work({call.workspace for call in batch}):
                results = self._function([call.argument for call in batch])
                answered = list(zip(batch, results, strict=True))
        except BaseException as error:
            for call in batch:
                if len(batch) == 1 or isinstance(error, OutcomeUnknown):
                    call.error, call.answered = error, True
                else:
                    self._run([call])
        else:
            for call, result in answered:
                call.result, call.answered = result, True
