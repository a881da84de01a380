"""Whose fault an error is, and how it is stored."""

import sys
import traceback
from threading import Thread
from typing import Any, NamedTuple

from django.db import Error, OperationalError

from outbox.errors import PermanentError
from tenancy._database.blocks import sqlstate
from tenancy.errors import OutcomeUnknown

MAX_MESSAGE = 1000
MAX_TRACEBACK = 8000

# Connection lost, out of resources, shutting down, read-only after a failover, idle too long.
OUTAGES = ("08", "53", "57P", "25006", "25P03")
CONFLICTS = ("40001", "40P01")


class Failure(NamedTuple):
    kind: str  # Safe to log. The message may quote a payload or a secret, so it is only stored.
    message: str
    traceback: str = ""
    consumer: str = ""
    permanent: bool = False

    @property
    def cause(self) -> str:
        return f"{self.consumer}: {self.kind}" if self.consumer else self.kind

    @property
    def summary(self) -> str:
        return f"{self.cause}: {self.message}" if self.message else self.cause

    def as_record(self, attempt: int) -> dict[str, Any]:
        return {
            "attempt": attempt,
            "consumer": self.consumer,
            "kind": self.kind,
            "message": self.message,
            "traceback": self.traceback,
        }


CRASH = Failure("WorkerDied", "The worker, or its connection, died while running only this.")


def failure_from(error: BaseException, consumer: str = "") -> Failure:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next  # The worker's own frames only hide the handler's.
    report = traceback.TracebackException(type(error), error, frames, limit=-30)
    return Failure(
        kind=type(error).__name__,
        message=_storable(str(report), MAX_MESSAGE),
        traceback=_storable("".join(report.format()), MAX_TRACEBACK),
        consumer=consumer,
        permanent=isinstance(error, PermanentError),
    )


def timeout_failure(timeout: float, stuck: Thread | None = None, consumer: str = "") -> Failure:
    """Describe an overrun, with the place where its thread is stuck if it still is."""
    frame = sys._current_frames().get(stuck.ident or 0) if stuck else None
    stack = "".join(traceback.format_stack(frame, limit=30)) if frame else ""
    message = f"It ran for longer than its timeout of {timeout:g} s."
    return Failure("TimeoutError", message, _storable(stack, MAX_TRACEBACK), consumer)


def is_outage(error: BaseException) -> bool:
    """Whether the database failed, rather than the code that was using it."""
    if isinstance(error, OutcomeUnknown):
        return True
    if not isinstance(error, Error):
        return False
    code = sqlstate(error)
    return code.startswith(OUTAGES) if code else isinstance(error, OperationalError)


def is_conflict(error: BaseException) -> bool:
    """Whether the transaction merely lost a race with another."""
    return isinstance(error, Error) and sqlstate(error) in CONFLICTS


def _storable(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
