"""`python -m tests.soak.writer SEED COUNT`: commit COUNT changes, and roll some more back."""

import random
import sys
import time
from contextlib import suppress

import django

django.setup()

from django.db import Error, connection  # noqa: E402

from outbox.events import publish  # noqa: E402
from tenancy.transaction import OutcomeUnknown, unit_of_work  # noqa: E402
from tests.lab.events import NoteAdded  # noqa: E402
from tests.lab.jobs import errand  # noqa: E402
from tests.lab.models import Note  # noqa: E402

GIVE_UP_AFTER = 3600


class ChangedMind(Exception):
    pass


def write(chance, workspaces):
    org = chance.randint(1, workspaces)
    with unit_of_work(org):
        note = Note.objects.create(org_id=org)
        publish(NoteAdded(note_id=note.pk))
        errand.enqueue(number=note.pk)
        if chance.random() < 0.1:
            raise ChangedMind


def main(seed, count, workspaces):
    chance, until = random.Random(seed), time.monotonic() + GIVE_UP_AFTER
    while count and time.monotonic() < until:
        try:
            with suppress(ChangedMind):
                write(chance, workspaces)
                count -= 1
        except (Error, OutcomeUnknown):
            connection.close()
            time.sleep(0.1)
    return count


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
