"""The supervisor's view of one child: whether it is well, and what it was doing when it was not."""

import signal
from collections.abc import Mapping, Sequence
from functools import partial
from socket import socket
from time import monotonic

from outbox._queue.failures import timeout_failure
from outbox._queue.rows import Row
from outbox._queue.tables import Queue
from outbox._worker.child import NEW_ROWS, run_child
from outbox._worker.consumers.dispatcher import THREADS
from outbox._worker.consumers.items import LARGEST_BATCH
from outbox._worker.context import Context, Options
from outbox._worker.maintenance.rescuer import Ending, Report
from outbox._worker.processes import Process, Target, ThreadAsProcess
from outbox._worker.reporter import Reporter
from outbox._worker.shared_state import Progress, SharedState
from outbox._worker.timeouts import FROZEN_AFTER, PATIENCE

# A frozen child that is running no call has no timeout to wait for.
IDLE_FREEZE = 10.0


def start_process(options: Options, target: Target, shared: SharedState) -> Process:
    def retire() -> None:
        shared.header.is_retired = True

    return (ThreadAsProcess if options.in_process else Process)(target, retire)


def shared_state_for(noun: str, options: Options) -> SharedState:
    if noun == "event":
        return SharedState(THREADS, LARGEST_BATCH)
    return SharedState(max(options.concurrency, 64), 1)


class ChildHandle:
    def __init__(
        self,
        options: Options,
        noun: str,
        lease: int,
        suspect_lanes: Mapping[int, float] | None = None,
        given: Sequence[Row] = (),
    ) -> None:
        """With `given`, it is an isolated child, which runs those rows and exits."""
        self.noun, self.lease, self.given = noun, lease, given
        self.shared = shared_state_for(noun, options)
        self.header = self.shared.header
        self.started_at = self._heard_at = monotonic()
        self.silent_for = 0.0
        self.is_replaced = False
        self._was_stopped = self._was_frozen = False
        self._can_freeze = not options.in_process
        queue = Queue(noun, options.database)
        context = Context(
            options, queue, lease, self.shared, Reporter(), bool(given), suspect_lanes or {}
        )
        self.process = start_process(options, partial(_run, context, given), self.shared)

    def __str__(self) -> str:
        role = "consumer" if self.noun == "event" else "job"
        return f"The {'isolated ' * bool(self.given)}{role} process {self.process.pid}"

    @property
    def is_frozen(self) -> bool:
        return self._can_freeze and self.silent_for > FROZEN_AFTER

    def listen(self, seconds: float) -> None:
        """Count how long it has been silent, in seconds for which the supervisor was awake."""
        heard_at = self.header.heard_at
        self.silent_for = self.silent_for + seconds if heard_at == self._heard_at else 0
        self._heard_at = heard_at

    def kill_if_frozen_for_too_long(self) -> None:
        """Any of its calls may be the one that holds the GIL, so each gets its whole timeout."""
        if self.is_frozen:
            timeouts = [slot.timeout for slot in self.shared.slots(Progress.RUNNING)]
            if self.silent_for > max(timeouts, default=IDLE_FREEZE) + PATIENCE:
                self._was_frozen = True
                self.process.kill()

    def retire(self) -> None:
        """Have it start nothing more, and exit when its calls have ended."""
        self.header.is_retired = True
        self.process.send(NEW_ROWS)

    def stop_now(self) -> None:
        self._was_stopped = True
        self.process.kill()

    def newest_lane(self) -> int | None:
        """The likeliest cause of a crash or a freeze. It is a guess, so it costs no attempt."""
        running = self.shared.slots(Progress.RUNNING)
        return max(running, key=lambda slot: slot.started_at).lane if running else None

    def report(self, status: int | None) -> Report:
        """Say what it was doing when it ended with this status or, with none, is doing now."""
        running, succeeded, failed = (
            [row for slot in self.shared.slots(progress) for row in slot.row_ids()]
            for progress in (Progress.RUNNING, Progress.SUCCEEDED, Progress.FAILED)
        )
        ending = Ending.RETIRED if status is None else Ending.STOPPED
        verdict = None
        if status is not None and not (self.header.has_finished or self._was_stopped):
            ending, verdict = Ending.CRASHED, self._verdict(status, running)
        return Report(self.noun, ending, bool(self.given), running, succeeded, failed, verdict)

    def _verdict(self, status: int, running: list[int]) -> list[str] | None:
        if len(running) == 1 and self._was_frozen:
            [slot] = self.shared.slots(Progress.RUNNING)
            return list(timeout_failure(slot.timeout)[:2])
        if len(running) == len(self.given) == 1:
            return ["WorkerDied", f"Its process {how_it_ended(status)} while running only this."]
        return None


def how_it_ended(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def _run(context: Context, given: Sequence[Row], supervisor: socket) -> None:
    run_child(context, supervisor, given)
    context.shared.header.has_finished = True  # A handler may call os._exit(0) too.
