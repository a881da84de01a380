from outbox.consumers import batch_consumer, consumer
from tests.lab.acts import perform
from tests.lab.events import Gathered, Heaped, NoteAdded, Poked, Rushed
from tests.lab.models import Trace


@consumer(Poked, name="lab.trace")
def trace(event):
    Trace.objects.create(workspace=event.workspace, by="consumer", number=event.payload.number)
    perform(event.payload.script)


@consumer(Rushed, name="lab.rush", timeout=0.5)
def rush(event):
    trace(event)


@batch_consumer(Gathered, name="lab.gather", timeout=5)
def gather(events):
    for event in events:
        trace(event)


@batch_consumer(Heaped, name="lab.heap", timeout=120)
def heap(events):
    gather(events)


@consumer(NoteAdded, name="lab.each_note")
def each_note(event):
    Trace.objects.create(workspace=event.workspace, by="each", number=event.payload.note_id)


@batch_consumer(NoteAdded, name="lab.all_notes")
def all_notes(events):
    Trace.objects.bulk_create(
        Trace(workspace=event.workspace, by="all", number=event.payload.note_id) for event in events
    )
