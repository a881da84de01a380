from io import StringIO

import pytest
from django.core.management import call_command
from django.db import ProgrammingError, connection

from tenancy._registry import capability_policies, tenant_tables
from tenancy.capabilities import Capability
from tenancy.errors import NoUnitOfWork, TenancyError
from tenancy.policies import CapabilityPolicy
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.models import ROUTE_NOTE, Note, Reply

pytestmark = pytest.mark.django_db


def test_it_finds_its_subjects_row_in_any_workspace_and_no_other_row():
    wanted, _ = NoteFactory(), NoteFactory()
    with ROUTE_NOTE(wanted.text):
        assert list(Note.objects.all()) == [wanted]


def test_the_database_holds_it_to_its_commands():
    note = NoteFactory()
    with ROUTE_NOTE(note.text):
        assert Note.objects.update(text="changed") == 0
    with pytest.raises(ProgrammingError, match="row-level security"), ROUTE_NOTE(note.text):
        Note.objects.create(org=note.org, text=note.text)


def test_the_database_holds_it_to_its_tables_and_the_guard_says_so():
    note = NoteFactory()
    with unit_of_work(note.org):
        Reply.objects.create(org=note.org, note=note)
        with ROUTE_NOTE(note.text):
            assert connection.connection.execute("SELECT * FROM lab_reply").fetchall() == []
            with pytest.raises(NoUnitOfWork, match="does not reach lab_reply"):
                Reply.objects.count()


def test_inside_a_unit_of_work_it_replaces_the_workspaces_and_restores_them():
    ours, theirs = NoteFactory(), NoteFactory()
    with unit_of_work(ours.org):
        with ROUTE_NOTE(theirs.text):
            assert list(Note.objects.all()) == [theirs]
        assert list(Note.objects.all()) == [ours]
        with pytest.raises(Note.DoesNotExist), ROUTE_NOTE("nothing"):
            Note.objects.get()
        assert list(Note.objects.all()) == [ours]


def test_it_is_no_way_to_widen_a_unit_of_work():
    ours, theirs = NoteFactory(), NoteFactory()
    with unit_of_work(ours.org), ROUTE_NOTE(theirs.text), pytest.raises(TenancyError):
        with unit_of_work(theirs.org):
            pass


def test_mistakes_in_declaring_or_entering_one_are_named():
    with pytest.raises(TenancyError, match="No model has"), Capability("lab.misspelt")():
        pass
    with pytest.raises(TenancyError, match="needs the subject"), ROUTE_NOTE():
        pass
    with pytest.raises(ValueError, match="add SELECT"):
        CapabilityPolicy(name="x", capability="x", commands=["UPDATE"])


def test_one_command_lists_every_table_and_capability():
    output = StringIO()
    call_command("tenancy_report", stdout=output)
    for name in [*tenant_tables(), *capability_policies()]:
        assert name in output.getvalue()
    assert "lab_note: SELECT where text is the subject (policy note_route)" in output.getvalue()
