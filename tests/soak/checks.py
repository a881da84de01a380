"""What must be true once the queues have drained."""

from collections import Counter

from outbox.models import UNFINISHED, OutboxEvent, OutboxJob, State
from tests.lab.events import NoteAdded
from tests.lab.models import Note, Trace
from tests.soak import ledger, mischief
from tests.support.basics import everywhere

BAD = {"workspace__startswith": mischief.PREFIX}


def find_faults(done):
    """Return what breaks each rule that is broken. `done` counts the disruptions by kind."""
    faults = _of_writers() | _of_good_tenants() | _of_bad_tenants(done)
    faults["rows unfinished"] = _described(lambda rows: rows.filter(state__in=UNFINISHED))
    return {rule: list(found) for rule, found in faults.items() if found}


def _of_writers():
    """A commit whose answer was lost may or may not have been made. Any other is certain."""
    committed = set(everywhere(Note.objects.values_list("text", flat=True)))
    sent = set(ledger.read(ledger.SENT))
    return {
        "acknowledged changes lost": set(ledger.read(ledger.ACKNOWLEDGED)) - committed,
        "writers that were a deadlock's victim": ledger.read(ledger.DEADLOCKED),
        "changes never sent": committed - sent,
        "sent for a change that is not there": sent - committed,
    }


def _of_good_tenants():
    """Check everything against the notes, which are what was really committed."""
    notes, locking = _notes(Note.objects), _notes(Note.objects.filter(words=1))
    events, traces = OutboxEvent.objects.exclude(**BAD), Trace.objects.exclude(**BAD)
    added = events.filter(type=NoteAdded.event_type)
    job_runs = Counter(set(_count(traces.filter(by="job"))))  # A job runs at least once.
    return {
        **_compare("events", notes, _count(added, "payload__note_id")),
        **_compare("jobs", notes, _count(OutboxJob.objects.exclude(**BAD), "payload__number")),
        **_compare("jobs' writes", notes, job_runs),
        **_compare("consumer's writes", notes, _count(traces.filter(by="each"))),
        **_compare("batch consumer's writes", notes, _count(traces.filter(by="all"))),
        **_compare("locking consumers' writes", locking, _count(traces.filter(by="consumer"))),
        "good tenants' rows that lost an attempt": _described(
            lambda rows: rows.exclude(**BAD).exclude(attempts=0)
        ),
        "good tenants' rows set aside": _described(
            lambda rows: rows.exclude(**BAD).filter(state=State.SET_ASIDE)
        ),
    }


def _of_bad_tenants(done):
    """Their rows may be set aside, but none may vanish, or leave a failed call's write behind."""
    events, jobs = OutboxEvent.objects.filter(**BAD), OutboxJob.objects.filter(**BAD)
    rows, traces = everywhere(events) + everywhere(jobs), Trace.objects.filter(**BAD)
    expected = Counter({kind: done[kind] * len(work) for kind, work in mischief.WORK.items()})
    consumed = _count(events.filter(state=State.PROCESSED), "payload__number")
    finished = _count(jobs.filter(state=State.PROCESSED), "payload__number")
    found = Counter(mischief.kind_of(row.workspace) for row in rows)
    return {
        **_compare("bad tenants' rows", expected, found),
        **_compare("bad tenants' writes", consumed, _count(traces.filter(by="consumer"))),
        "bad tenants' jobs finished without running": finished - _count(traces.filter(by="job")),
        "hopeless rows not set aside with their real error": [
            _describe(row)
            for row in rows
            if (cause := mischief.CAUSES.get(mischief.kind_of(row.workspace)))
            and not (row.state == State.SET_ASIDE and row.cause.endswith(cause))
        ],
    }


def _compare(what, expected, found):
    return {f"{what} lost": expected - found, f"{what} repeated or invented": found - expected}


def _notes(queryset):
    return Counter((str(org), pk) for org, pk in everywhere(queryset.values_list("org", "pk")))


def _count(queryset, number="number"):
    return Counter(everywhere(queryset.values_list("workspace", number)))


def _described(narrow):
    models = (OutboxEvent, OutboxJob)
    return [_describe(row) for model in models for row in everywhere(narrow(model.objects))]


def _describe(row):
    errors = [f"{error['kind']}: {error['message']}" for error in row.errors] or [row.last_error]
    return f"{row} of {row.workspace} ({row.state}, {row.attempts} attempts): {errors[-1]}"
