"""What the soak's processes have seen, kept in files, where no rollback or failover undoes it."""

from django.conf import settings

ACKNOWLEDGED, DEADLOCKED, SENT = "acknowledged", "deadlocked", "sent"
ENOUGH = "enough"  # Any entry tells the writers to stop.


def add(name, entry):
    with _path(name).open("a") as file:
        file.write(f"{entry}\n")


def read(name):
    return _path(name).read_text().splitlines() if _path(name).exists() else []


def _path(name):
    return settings.DATA_DIR / f"{name}.ledger"
