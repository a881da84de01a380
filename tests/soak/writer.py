"""Stands in for the web requests of well-behaved tenants, and notes what each was told."""

import random
import time
from contextlib import suppress
from uuid import uuid4

from django.db import Error, connection

from outbox.events import publish
from tenancy._database.blocks import sqlstate
from tenancy.transaction import OutcomeUnknown, unit_of_work
from tests.lab.acts import count
from tests.lab.events import Gathered, NoteAdded, Poked
from tests.lab.models import Note
from tests.soak import ledger
from tests.soak.handlers import send

SHARED_ROWS = range(1, 11)  # Of `Org`. Writers and consumers both lock them.
LOCKING_SHARE, ROLLED_BACK_SHARE = 0.3, 0.1
DEADLOCK = "40P01"
GIVE_UP_AFTER = 4 * 3600


class ChangedMind(Exception):
    pass


def write_until_told(seed, workspaces, per_second):
    chance, until = random.Random(seed), time.monotonic() + GIVE_UP_AFTER
    while not ledger.read(ledger.ENOUGH) and time.monotonic() < until:
        next_at = time.monotonic() + 1 / per_second
        try:
            with suppress(ChangedMind):
                ledger.add(ledger.ACKNOWLEDGED, write(chance, chance.randint(1, workspaces)))
        except (Error, OutcomeUnknown) as error:
            if isinstance(error, Error) and sqlstate(error) == DEADLOCK:
                ledger.add(ledger.DEADLOCKED, " ".join(str(error).split()))
            connection.close()
            next_at += 0.1
        time.sleep(max(0, next_at - time.monotonic()))


def write(chance, org):
    """Return the change's token. Its id would not do, since a promoted replica may reuse one."""
    token, is_locking = uuid4().hex, chance.random() < LOCKING_SHARE
    with unit_of_work(org):
        note = Note.objects.create(org_id=org, text=token, words=int(is_locking))
        publish(NoteAdded(note_id=note.pk))
        send.enqueue(number=note.pk, token=token)
        if is_locking:
            lock_shared_rows(chance, note)
        if chance.random() < ROLLED_BACK_SHARE:
            raise ChangedMind
    return token


def lock_shared_rows(chance, note):
    """A writer locks two, in order, and a consumer one. Run one at a time, they never deadlock."""
    for row in sorted(chance.sample(SHARED_ROWS, 2)):
        count(row)
    event = chance.choice([Poked, Gathered])
    publish(event(number=note.pk, script=f"count:{chance.choice(SHARED_ROWS)}"))
