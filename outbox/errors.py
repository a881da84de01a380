"""What the outbox raises, and what a consumer or a job raises to steer it."""

from datetime import timedelta

from outbox._queue.retries import as_seconds

__all__ = ["NoTransaction", "PayloadError", "PermanentError", "RetryLater"]


class NoTransaction(RuntimeError):
    """An event or a job was to be written with no change to commit beside it."""


class PayloadError(ValueError):
    """A payload, or a job's arguments, cannot be stored or no longer fits its declaration."""


class PermanentError(Exception):
    """Raise this when trying again cannot help. The row is set aside at once."""


class RetryLater(Exception):
    """Raise this from a job to run again after `delay`, at no cost in attempts."""

    def __init__(self, delay: float | timedelta) -> None:
        super().__init__(delay)
        self.seconds = as_seconds(delay)
