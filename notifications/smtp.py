"""Sends through Django's mail backend, over connections that are kept for the next message."""

from contextlib import suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused, SMTPServerDisconnected
from threading import Lock, Timer
from time import monotonic
from typing import Any

from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.core.signals import setting_changed
from django.dispatch import receiver

from outbox.errors import PermanentError

CONNECTIONS = 8  # For each worker.
DEFAULT_TIMEOUT = 20
KEPT_FOR = 10.0
LOGIN_REQUIRED = 530

_idle: list[tuple[BaseEmailBackend, float]] = []
_closing_soon = Lock()


def send(email: EmailMessage) -> None:
    """Raises PermanentError if the server will never take this message for this recipient."""
    try:
        if kept := _take_idle():
            with suppress(SMTPServerDisconnected):  # The server may have hung up meanwhile.
                return _send_over(kept, email)
        backend = get_connection()
        backend.timeout = getattr(backend, "timeout", None) or DEFAULT_TIMEOUT
        return _send_over(backend, email)
    except SMTPRecipientsRefused as error:
        [(code, text)] = error.recipients.values()
        _give_up_if_final(code, text, error)
        raise
    except SMTPDataError as error:
        _give_up_if_final(error.smtp_code, error.smtp_error, error)
        raise


def _give_up_if_final(code: int, text: bytes | str, error: Exception) -> None:
    if code >= 500 and code != LOGIN_REQUIRED:
        raise PermanentError(f"The mail server refused it: {code} {text!r}") from error


def _send_over(backend: BaseEmailBackend, email: EmailMessage) -> None:
    try:
        backend.open()
        backend.send_messages([email])
    except BaseException:
        _close(backend)
        raise
    _idle.append((backend, monotonic()))
    if _closing_soon.acquire(blocking=False):
        timer = Timer(KEPT_FOR, _close_on_time)
        timer.daemon = True
        timer.start()


def _close_on_time() -> None:
    _closing_soon.release()
    close_idle()


def _take_idle() -> BaseEmailBackend | None:
    with suppress(IndexError):
        while True:
            backend, since = _idle.pop()
            if monotonic() - since < KEPT_FOR:
                return backend
            _close(backend)
    return None


def _close(backend: BaseEmailBackend) -> None:
    with suppress(OSError):
        backend.close()


def close_idle() -> None:
    while backend := _take_idle():
        _close(backend)


@receiver(setting_changed)
def _forget_connections(setting: str, **details: Any) -> None:
    """A test that changes the mail settings must not send through the last test's backend."""
    if setting.startswith(("EMAIL_", "MAILERS")):
        close_idle()
