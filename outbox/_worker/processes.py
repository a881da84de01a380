"""Starts a function in a child process or, for a test, in a thread that stands in for one."""

import ctypes
import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from weakref import WeakSet

Target = Callable[[socket.socket], None]  # Is given its end of a socket to the supervisor.

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
PR_SET_PDEATHSIG = 1

# The supervisor's sockets. A child that kept one open would hide the supervisor's death.
supervisors_sockets: WeakSet[socket.socket] = WeakSet()


class Process:
    def __init__(self, target: Target, on_stop_signal: Callable[[], None]) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        supervisors_sockets.add(self._socket)
        self._start(target, theirs, on_stop_signal)

    def send(self, message: bytes) -> None:
        with suppress(OSError):  # It is gone, or has plenty to read already.
            self._socket.send(message)

    def poll(self) -> int | None:
        """Return its exit status once it has ended, or minus the signal that ended it."""
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if not pid:
            return None
        if status:
            self.kill()  # Whatever it had started is about to be started again.
        self._socket.close()
        return os.waitstatus_to_exitcode(status)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def _start(self, target: Target, theirs: socket.socket, on_stop: Callable[[], None]) -> None:
        supervisor = os.getpid()
        _flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.pid = os.fork()
        if self.pid:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            with suppress(OSError):
                os.setpgid(self.pid, self.pid)
            theirs.close()
            return
        status = 1
        try:
            _become_child(supervisor, on_stop)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            target(theirs)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            _flush()
            os._exit(status)  # Threads that are stuck must not delay it.


class ThreadAsProcess(Process):
    def poll(self) -> int | None:
        return None if self._thread.is_alive() else 0

    def kill(self) -> None:
        self._socket.close()

    def _start(self, target: Target, theirs: socket.socket, on_stop: Callable[[], None]) -> None:
        def run() -> None:
            with theirs, self._socket:
                target(theirs)

        self.pid = os.getpid()
        self._thread = Thread(target=run, name="child", daemon=True)
        self._thread.start()


def _become_child(supervisor: int, on_stop_signal: Callable[[], None]) -> None:
    os.setpgid(0, 0)  # So that killing it also kills what it has started.
    if sys.platform == "linux":  # Elsewhere it exits when its socket closes.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:
        os._exit(0)
    # The collector would spend a third of a quick consumer's time on what the parent has loaded,
    # and on the thousands of rows in a claim.
    gc.freeze()
    gc.set_threshold(20_000)
    signal.set_wakeup_fd(-1)
    for each in list(supervisors_sockets):
        each.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Some platforms signal every process at once. What a handler forks gets the usual behaviour.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, frame: on_stop_signal())
    os.register_at_fork(after_in_child=_restore_signals)


def _restore_signals() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
