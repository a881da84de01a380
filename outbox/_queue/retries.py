"""How often a failing row is tried, and how far apart."""

import random
from dataclasses import dataclass
from datetime import timedelta

JITTER = 0.15
LONGEST_DELAY = timedelta(days=3650).total_seconds()


def as_seconds(delay: float | timedelta) -> float:
    seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
    if not seconds <= LONGEST_DELAY:  # Also refuses NaN.
        raise ValueError(f"A delay is a number of seconds, up to ten years, not {delay!r}.")
    return max(float(seconds), 0.0)


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    backoff: tuple[float, ...]  # Seconds after each failure. The last one repeats.

    def __post_init__(self) -> None:
        if self.attempts < 1 or not self.backoff:
            raise ValueError("A retry policy needs at least one attempt and one back-off delay.")

    def delay_after(self, failures: int) -> float | None:
        """Return the seconds until the next attempt, or None when there is none left."""
        if failures >= self.attempts:
            return None
        delay = self.backoff[min(failures, len(self.backoff)) - 1]
        return delay * random.uniform(1 - JITTER, 1 + JITTER)


EVENT_RETRIES = RetryPolicy(attempts=5, backoff=(0, 60, 300, 840))
JOB_RETRIES = RetryPolicy(attempts=10, backoff=(2, 10, 30, 120, 300, 900, 1800, 3600))
