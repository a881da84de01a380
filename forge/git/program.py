"""Runs git on one bare repository."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import IO

TIMEOUT = 25.0

# Nothing of the server's own git configuration applies, and a path is never a pattern.
ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# A ref that was announced must survive a power cut. A background gc would keep our lock.
SETTINGS = [
    "core.fsync=all",
    "receive.autogc=false",
    "maintenance.auto=false",
    "gc.autoDetach=false",
    "uploadpack.allowFilter=true",
    "receive.hideRefs=refs/pull/",
    "receive.denyDeleteCurrent=refuse",
    "receive.fsckObjects=true",
    "receive.fsck.zeroPaddedFilemode=ignore",  # Old histories have these two faults.
    "receive.fsck.badTimezone=ignore",
]


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Git:
    path: Path
    lock: int | None = None  # Git inherits it, so it is held until git is done, even if we die.

    def run(
        self,
        *arguments: str | bytes,
        stdin: bytes = b"",
        limit: int = -1,
        accept: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> bytes:
        """Return its output, or the first `limit` bytes of it."""
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            with self.start(
                *arguments, stdin=given, stderr=errors, env=env, timeout=timeout
            ) as git:
                assert git.stdout is not None
                output = git.stdout.read(limit)
                if len(output) != limit and git.wait() not in accept:
                    errors.seek(0)
                    raise GitError(
                        f"git {arguments[0]!r}: {errors.read(500).decode(errors='replace')}"
                    )
                return output

    @contextmanager
    def start(
        self,
        *arguments: str | bytes,
        stdin: IO[bytes],
        stderr: IO[bytes] | int = subprocess.DEVNULL,
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        options = [part for setting in SETTINGS for part in ("-c", setting)]
        with subprocess.Popen(
            ["git", f"--git-dir={self.path}", *options, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**ENVIRONMENT, **(env or {})},
            pass_fds=[] if self.lock is None else [self.lock],
        ) as git:
            deadline = Timer(timeout, git.terminate)
            deadline.daemon = True
            deadline.start()
            try:
                yield git
            finally:
                deadline.cancel()
                git.terminate()


def as_text(raw: bytes) -> str:
    """Git holds bytes. What is not UTF-8, or could not be stored, is shown as U+FFFD."""
    return raw.decode(errors="replace").replace("\0", "\ufffd")
