"""`python -m tests.outbox.skewed_clock COMMAND` runs a command with its clock SKEW seconds off."""

import datetime
import os
import time

SKEW = float(os.environ.get("SKEW", 0))


class SkewedDatetime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls.fromtimestamp(time.time(), tz)


if __name__ == "__main__":
    from django.core.management import execute_from_command_line
    from django.utils import timezone

    real_time = time.time
    time.time = lambda: real_time() + SKEW
    timezone.datetime = SkewedDatetime
    execute_from_command_line()
