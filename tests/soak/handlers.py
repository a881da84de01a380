"""The jobs that the soak needs besides the lab's."""

from outbox.jobs import job
from tests.lab.jobs import errand
from tests.soak import ledger


@job(name="soak.send", attempts=3)
def send(*, number: int, token: str):
    """Act outside the database, as sending mail does."""
    ledger.add(ledger.SENT, token)
    errand(number=number)


@job(name="soak.rushed_errand", attempts=3, timeout=0.5)
def rushed_errand(*, number: int, script: str):
    errand(number=number, script=script)
