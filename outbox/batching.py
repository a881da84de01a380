"""Let hundreds of concurrent jobs share a few queries."""

from collections.abc import Callable, Iterable, Sequence
from threading import TIMEOUT_MAX, Lock
from time import monotonic, sleep
from typing import Any, Generic, TypeVar

from django.db import connections

from outbox._queue.failures import WaitedTooLong
from outbox._queue.running import Stopwatch, current_job
from tenancy._database.blocks import Block, in_transaction
from tenancy.errors import OutcomeUnknown
from tenancy.transaction import unit_of_work

__all__ = ["in_batches"]

A = TypeVar("A")
R = TypeVar("R")

# While calls come thick and fast, a batch waits this many seconds for more.
# Most of a batch's cost is fixed.
LINGER = 0.008
# A call waits this long for the running batch to end, and then starts another beside it.
PATIENCE = 0.5
# One tenant's locked row, or slow query, must not hold up the others in its batch.
SHARED_LIMITS = {"lock_timeout": "200ms", "statement_timeout": "1500ms"}


class _Call(Generic[A, R]):
    """A bare lock does the waiting, since a Future and an Event each build a Condition."""

    result: R
    followers: "dict[_Call[A, R], None]"  # Of its batch's leader, those that still wait.

    def __init__(self, workspace: str, argument: A) -> None:
        self.workspace = workspace
        self.argument = argument
        self.is_taken = False
        self.batch_has_ended = False
        self.is_answered = False
        self.error: BaseException | None = None
        self.wake = Lock()
        self.wake.acquire()


class in_batches(Generic[A, R]):
    """Turn a function over many arguments into one that a job calls with a single argument.

    Calls that arrive while a batch is running form the next one. The function runs in a unit of
    work over its callers' workspaces, and returns one result for each argument, in order. If it
    fails, each job tries its own call alone, so only the guilty one sees the error.
    """

    def __init__(self, function: Callable[[Sequence[A]], Sequence[R]]) -> None:
        self._function = function
        self._lock = Lock()
        self._waiting: list[_Call[A, R]] = []
        self._leader: _Call[A, R] | None = None  # Of the newest batch, until it ends.
        self._was_shared = False

    def __call__(self, argument: A) -> R:
        if any(map(in_transaction, connections.all(initialized_only=True))):
            raise RuntimeError(
                "An in_batches function opens its own unit of work, shared with other jobs. "
                "Call it outside any transaction."
            )
        run = current_job()
        call: _Call[A, R] = _Call(run.workspace, argument)
        with run.stopwatch:
            batch = self._join(call, run.stopwatch.timeout)
        if batch:
            self._lead(batch, run.stopwatch)
        run.stopwatch.used_database_at = monotonic()
        if call.error is not None:
            raise call.error
        if not call.is_answered:
            self._run([call], unit_of_work(call.workspace))
        return call.result

    def _join(self, call: _Call[A, R], timeout: float) -> list[_Call[A, R]]:
        """Return the batch that this call is to lead, or none once another has run it."""
        with self._lock:
            self._waiting.append(call)
            must_wait, self._leader = self._leader is not None, self._leader or call
        if must_wait:
            call.wake.acquire(timeout=PATIENCE)
        if self._was_shared and not call.is_taken:
            sleep(LINGER)
        with self._lock:
            if not call.is_taken:
                batch, self._waiting, self._leader = self._waiting, [], call
                followers = dict.fromkeys(each for each in batch if each is not call)
                for each in batch:
                    each.is_taken, each.followers = True, followers
                return [call, *followers]
        self._follow(call, timeout)
        return []

    def _follow(self, call: _Call[A, R], timeout: float) -> None:
        """Each follower wakes the next. Hundreds that woke at once would fight over the GIL."""
        while not call.batch_has_ended and call.wake.acquire(timeout=min(timeout, TIMEOUT_MAX)):
            pass
        with self._lock:
            del call.followers[call]
            if not call.batch_has_ended:
                raise WaitedTooLong("It shared a batch with other jobs, and that did not end.")
            _wake_first(call.followers)

    def _lead(self, batch: list[_Call[A, R]], stopwatch: Stopwatch) -> None:
        self._was_shared = len(batch) > 1
        try:
            if self._was_shared:
                self._run_shared(batch, stopwatch)
            else:
                self._run(batch, unit_of_work(batch[0].workspace))
        finally:
            with self._lock:
                for call in batch:
                    call.batch_has_ended = True
                if self._leader is batch[0]:
                    self._leader = self._waiting[0] if self._waiting else None
                    _wake_first(self._waiting)
                _wake_first(batch[0].followers)

    def _run_shared(self, batch: list[_Call[A, R]], stopwatch: Stopwatch) -> None:
        """If it fails, its time is not the leader's, and the calls are left unanswered."""
        spent, stopwatch.is_shared = stopwatch.elapsed(), True
        try:
            self._run(batch, unit_of_work({call.workspace for call in batch}).tuned(SHARED_LIMITS))
        except OutcomeUnknown as error:
            for call in batch:
                call.error = error
        except Exception:
            stopwatch.interruption = None
        finally:
            stopwatch.started_at, stopwatch.is_shared = monotonic() - spent, False

    def _run(self, batch: list[_Call[A, R]], transaction: Block) -> None:
        with transaction:
            results = self._function([call.argument for call in batch])
            answered = list(zip(batch, results, strict=True))
        for call, result in answered:
            call.result, call.is_answered = result, True


def _wake_first(calls: Iterable[_Call[Any, Any]]) -> None:
    first = next(iter(calls), None)
    if first and first.wake.locked():
        first.wake.release()
