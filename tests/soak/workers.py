"""Keeps a worker running, as systemd would, and notes when it ends in a way that it should not."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

GRACE = 3
STOP_WITHIN = 60


class Service:
    def __init__(self, processes, proxy, databases):
        self.proxy = proxy
        self.frozen_until = 0.0
        self.faults = []
        self._processes, self._databases = processes, databases
        self._start()

    def tend(self):
        """Thaw it when its time is up, and start it again if it has exited."""
        if not self.process.is_running:
            self._note_exit()
            self.kill_and_start()
        elif self._asked_to_stop_at and monotonic() - self._asked_to_stop_at > STOP_WITHIN:
            self.faults.append(f"{self.process.log_path.name}: it did not answer SIGTERM")
            self.kill_and_start()
        elif monotonic() > self.frozen_until:
            self.process.signal_all(signal.SIGCONT)

    @property
    def is_serving(self):
        is_disturbed = self._asked_to_stop_at or monotonic() < self.frozen_until
        return not is_disturbed and bool(self.children("event") and self.children("job"))

    def children(self, *roles):
        found = filter(None, map(status_of, self.process.children))
        return [child.pid for child in found if child.name in roles and child.state != "Z"]

    def ask_to_stop(self):
        if not self._asked_to_stop_at:
            self._asked_to_stop_at = monotonic()
            self.process.signal(signal.SIGTERM)

    def wait_for_exit(self):
        self.process.wait(STOP_WITHIN)
        self._note_exit()

    def kill_and_start(self):
        self.kill()
        self._start()

    def kill(self):
        """What its handlers have forked goes too, as it would with a cgroup."""
        self.process.kill()
        for each in filter(None, map(status_of, filter(str.isdigit, os.listdir("/proc")))):
            if each.session == self.process.pid:
                send_signal(each.pid, signal.SIGKILL)

    def _start(self):
        self.frozen_until, self._asked_to_stop_at = 0.0, None
        self.process = self._processes.worker(
            f"--grace={GRACE}", module="tests.soak.worker", DATABASES=self._databases
        )

    def _note_exit(self):
        status, process = self.process.wait(), self.process
        if status or not self._asked_to_stop_at:
            self.faults.append(f"{process.log_path.name}: status {status}: {process.log[-300:]}")


class Status(NamedTuple):
    pid: int
    name: str
    state: str
    session: int


def status_of(pid):
    with suppress(OSError):
        head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(") ")
        state, _, _, session, *_ = tail.split()
        return Status(int(pid), head.partition("(")[2], state, int(session))
    return None


def is_frozen(pid):
    return (status := status_of(pid)) is not None and status.state == "T"


def send_signal(pid, number):
    with suppress(ProcessLookupError):
        os.kill(pid, number)
