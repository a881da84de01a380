"""The signals that the supervisor answers."""

import signal
import socket
from contextlib import suppress
from threading import current_thread, main_thread
from time import monotonic

from outbox._worker.processes import STOP_SIGNALS, supervisors_sockets


class Signals:
    """While it is entered, SIGTERM and SIGINT ask for a stop, and any signal makes it readable."""

    def __init__(self) -> None:
        self.stop_asked_at: float | None = None
        self.is_urgent = False  # A second signal gives up the grace period.
        self._reader, self._writer = socket.socketpair()
        for each in (self._reader, self._writer):
            each.setblocking(False)
            supervisors_sockets.add(each)

    def fileno(self) -> int:
        return self._reader.fileno()

    def clear(self) -> None:
        with suppress(BlockingIOError):
            self._reader.recv(4096)

    def __enter__(self) -> None:
        self._previous = {}
        if current_thread() is main_thread():
            self._previous = {each: signal.signal(each, self._ask_to_stop) for each in STOP_SIGNALS}
            self._previous[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, lambda *_: None)
            self._previous_fd = signal.set_wakeup_fd(self._writer.fileno())

    def __exit__(self, *error: object) -> None:
        if self._previous:
            signal.set_wakeup_fd(self._previous_fd)
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        self._reader.close()
        self._writer.close()

    def _ask_to_stop(self, number: int, frame: object) -> None:
        self.is_urgent = self.stop_asked_at is not None
        self.stop_asked_at = self.stop_asked_at or monotonic()
