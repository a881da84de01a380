"""Whose fault an error is, and how it is stored."""

import sys
import traceback
from threading import Thread
from types import TracebackType
from typing import Any, NamedTuple

import psycopg
from django.db import Error, OperationalError

from outbox.errors import PermanentError
from tenancy._database.blocks import sqlstate
from tenancy.errors import OutcomeUnknown

MAX_MESSAGE = 1000
MAX_TRACEBACK = 8000

# Connection lost, out of resources, shutting down, an I/O error, read-only, idle for too long.
OUTAGES = ("08", "53", "57P", "58", "25006", "25P03")
# A serialization failure, a deadlock, and a lock that was not granted in time.
CONFLICTS = ("40001", "40P01", "55P03")


class Failure(NamedTuple):
    kind: str  # Safe to log. The message may quote a payload or a secret, so it is only stored.
    message: str
    traceback: str = ""
    consumer: str = ""
    permanent: bool = False
    transient: bool = False  # Not the row's fault, as far as anyone can tell.
    blameless: bool = False  # Certainly not, since the call never got a connection.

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


class WaitedTooLong(Exception):
    """A call gave up waiting for something that other calls were holding."""


class CannotConnect(psycopg.OperationalError):
    """A database gave a call no connection."""


def failure_from(error: BaseException) -> Failure:
    """Describe any exception, however badly its class behaves."""
    kind, frames = type(error), _without_our_frames(error.__traceback__)
    try:
        report = traceback.TracebackException(kind, error, frames, limit=-30)
        message, text = str(report), "".join(report.format())
    except Exception:
        message, text = _message_of(error), "".join(traceback.format_tb(frames, limit=-30))
    return Failure(
        kind=kind.__name__,
        message=_storable(message, MAX_MESSAGE),
        traceback=_storable(text, MAX_TRACEBACK),
        permanent=issubclass(kind, PermanentError),
        transient=kind is WaitedTooLong or is_outage(error) or is_conflict(error),
        blameless=issubclass(kind, Error) and type(error.__cause__) is CannotConnect,
    )


def timeout_failure(timeout: float, stuck: Thread | None = None) -> Failure:
    """Describe an overrun, with the place where its thread is stuck if it still is."""
    frame = sys._current_frames().get(stuck.ident or 0) if stuck else None
    stack = "".join(traceback.format_stack(frame, limit=30)) if frame else ""
    message = f"It ran for longer than its timeout of {timeout:g} s."
    return Failure("TimeoutError", message, _storable(stack, MAX_TRACEBACK))


def is_outage(error: BaseException) -> bool:
    """Whether the database failed, rather than the code that was using it."""
    if not issubclass(type(error), Error):
        return issubclass(type(error), OutcomeUnknown)
    code = sqlstate(error)
    return code.startswith(OUTAGES) if code else isinstance(error, OperationalError)


def is_conflict(error: BaseException) -> bool:
    """Whether the transaction merely lost a race with another."""
    return issubclass(type(error), Error) and sqlstate(error) in CONFLICTS


def first_line(error: BaseException) -> str:
    """PostgreSQL quotes the statement, and so perhaps a payload, from the second line on."""
    return str(error).partition("\n")[0]


def _without_our_frames(frames: TracebackType | None) -> TracebackType | None:
    """The worker's own frames only hide the handler's."""
    while frames and frames.tb_next:
        if not frames.tb_frame.f_globals.get("__name__", "").startswith("outbox._worker"):
            break
        frames = frames.tb_next
    return frames


def _message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _storable(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
