"""The processes that `up` runs."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic

from forge.local.errors import CannotRun

STOP_TIMEOUT = 15.0
SHORTEST_HEALTHY_RUN = 5.0
PACKAGE_ROOT = str(Path(__file__).resolve().parents[2])


class Child:
    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str], fds: Sequence[int]
    ) -> None:
        self.name = name
        self._command = [sys.executable, "-m", "forge.local.tether", *command]
        search_path = os.pathsep.join(filter(None, [PACKAGE_ROOT, os.environ.get("PYTHONPATH")]))
        self._env = {**os.environ, **env, "PYTHONPATH": search_path}
        self._fds = fds
        self._quick_exits = 0
        self._start()

    def _start(self) -> None:
        # Its own session, so that Ctrl-C reaches only `up`, which then stops things in order.
        self._process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.PIPE,
            pass_fds=self._fds,
            start_new_session=True,
        )
        self._started_at = monotonic()

    def keep_running(self) -> None:
        status = self._process.poll()
        if status is None:
            return
        was_quick = monotonic() - self._started_at < SHORTEST_HEALTHY_RUN
        self._quick_exits = self._quick_exits + 1 if was_quick else 0
        if self._quick_exits == 3:
            raise CannotRun(f"The {self.name} keeps exiting (status {status}). See above for why.")
        print(f"The {self.name} exited with status {status}. Starting it again.", flush=True)
        self._start()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
