from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db import ProgrammingError, connection, transaction
from django.db.utils import IntegrityError, OperationalError
from hypothesis import given
from hypothesis import strategies as st
from psycopg import errors
from psycopg.sql import SQL, Identifier

from tenancy.errors import NoUnitOfWork, TenancyError, TransactionAborted
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tenancy.workspaces import DEFAULT_WORKSPACE
from tests.factories import NoteFactory, OrgFactory
from tests.lab.models import ROUTE_NOTE, Note, Org, Reply, Room, Tag, Trace
from tests.support.basics import everywhere, sql

SESSION = """
    SELECT current_user, coalesce(current_setting('app.workspace_ids', true), ''),
        coalesce(current_setting('app.capability', true), ''), current_setting('statement_timeout'),
        current_setting('idle_in_transaction_session_timeout')
"""


TEST_CASE = pytest.param(False, marks=pytest.mark.django_db, id="TestCase")
REAL_COMMITS = pytest.param(True, marks=pytest.mark.django_db(transaction=True), id="real commits")


@pytest.fixture(params=[TEST_CASE, REAL_COMMITS])
def notes():
    return NoteFactory(), NoteFactory()


def test_a_tenant_reads_only_its_own_rows(notes):
    ours = notes[0]
    with unit_of_work(ours.org):
        assert list(Note.objects.all()) == [ours]
        assert sql("SELECT id FROM lab_note") == [(ours.pk,)]


def test_a_tenant_cannot_change_or_delete_anothers_rows(notes):
    ours, theirs = notes
    with unit_of_work(ours.org):
        assert Note.objects.filter(pk=theirs.pk).update(text="defaced") == 0
        assert sql("DELETE FROM lab_note RETURNING id") == [(ours.pk,)]
    assert [note.text for note in everywhere(Note)] == [theirs.text]


@pytest.mark.parametrize(
    "write",
    [
        lambda theirs: Note.objects.create(org=theirs.org),
        lambda theirs: Note.objects.update(org=theirs.org),
    ],
    ids=["insert", "move"],
)
def test_a_tenant_cannot_put_a_row_into_another(notes, write):
    ours, theirs = notes
    with pytest.raises(ProgrammingError, match="row-level security"), unit_of_work(ours.org):
        write(theirs)


def test_truncate_which_skips_policies_is_refused(notes):
    with pytest.raises(ProgrammingError, match="permission denied"), unit_of_work(notes[0].org):
        sql("TRUNCATE lab_trace")


def test_a_row_cannot_point_at_another_tenants_row(commits):
    ours, theirs = NoteFactory(), NoteFactory()
    with pytest.raises(IntegrityError, match="reply_note"), unit_of_work(ours.org):
        Reply.objects.create(org=ours.org, note_id=theirs.pk)


def test_a_parent_and_its_children_can_move_together(commits):
    note, new_org = NoteFactory(), OrgFactory()
    with unit_of_work(note.org, new_org):
        Reply.objects.create(org=note.org, note=note)
        Note.objects.update(org=new_org)
        Reply.objects.update(org=new_org)
    assert everywhere(Reply)[0].org == new_org


@pytest.mark.parametrize(
    "query",
    [
        lambda: Note.objects.count(),
        lambda: Note.objects.create(org_id=1),
        lambda: Org.objects.filter(note__text="x").exists(),
        lambda: list(Org.objects.prefetch_related("note_set")),
        lambda: list(Note.objects.iterator()),
        lambda: sql("select * from LAB_NOTE"),
        lambda: sql('SELECT 1 FROM "public"."lab_note"'),
        lambda: sql(SQL("TABLE {}").format(Identifier("lab_note"))),
        lambda: Org.objects.all().delete(),
    ],
)
def test_tenant_data_is_out_of_reach_outside_a_unit_of_work(notes, query):
    with pytest.raises(NoUnitOfWork, match=r"lab_\w+ .*unit_of_work\(workspace\)"):
        with transaction.atomic():
            query()


def test_a_lazy_queryset_raises_after_its_unit_of_work(notes):
    with unit_of_work(notes[0].org):
        lazy = Note.objects.all()
    with pytest.raises(NoUnitOfWork):
        list(lazy)


def test_the_database_itself_raises_without_a_workspace_even_on_an_empty_table(commits):
    with pytest.raises(errors.InsufficientPrivilege, match="outside a unit of work"):
        with transaction.atomic():
            sql("SET LOCAL ROLE pg_database_owner")
            connection.connection.execute("SELECT * FROM lab_note")


def test_several_workspaces_as_arguments_keys_or_a_collection(notes):
    first, second = (note.org for note in notes)
    NoteFactory()
    for workspaces in [(first, second), (first.pk, str(second.pk)), ([first, second],)]:
        with unit_of_work(*workspaces):
            assert set(Note.objects.all()) == set(notes)


def test_it_is_also_a_decorator(notes):
    @unit_of_work(notes[1].org)
    def read():
        return list(Note.objects.all())

    assert read() == read() == [notes[1]]


def test_uuid_keys_under_any_column_name(db):
    ours, theirs = uuid4(), uuid4()
    with unit_of_work(ours, theirs):
        Room.objects.bulk_create([Room(hotel=ours), Room(hotel=theirs)])
    with unit_of_work(ours, DEFAULT_WORKSPACE):
        assert [room.hotel for room in Room.objects.all()] == [ours]


def test_a_long_text_key_is_not_cut_to_match_a_shorter_one(db):
    with unit_of_work("12345678"):
        Tag.objects.create(team="12345678")
    with unit_of_work("12345678-and-more"):
        assert not Tag.objects.exists()


keys = st.text("ab,\"\\{} %'é", min_size=1, max_size=6) | st.sampled_from(["NULL", "null"])


@given(ours=keys, theirs=keys)
def test_no_text_key_reaches_another(db, ours, theirs):
    with unit_of_work(ours, theirs):
        Trace.objects.bulk_create(Trace(workspace=key, number=0) for key in (ours, theirs))
    with unit_of_work(ours):
        assert set(Trace.objects.values_list("workspace", flat=True)) == {ours}


@pytest.mark.parametrize("bad", [None, "", True, 1.5, Org(), [], "a\0", b"1"])
def test_what_is_not_a_workspace_is_refused(db, bad):
    with pytest.raises((TypeError, ValueError, TenancyError)), unit_of_work(bad):
        pass


def test_a_nested_unit_of_work_may_narrow_and_is_then_undone(notes):
    with unit_of_work(note.org for note in notes):
        with unit_of_work(notes[0].org):
            assert Note.objects.count() == 1
        assert Note.objects.count() == 2
        with pytest.raises(ZeroDivisionError), unit_of_work(notes[1].org):
            raise ZeroDivisionError
        assert Note.objects.count() == 2


def test_a_nested_unit_of_work_may_not_widen(notes):
    with unit_of_work(notes[0].org), pytest.raises(TenancyError, match="cannot add workspace"):
        with unit_of_work(notes[1].org):
            pass


def test_atomic_nests_as_usual(notes):
    ours = notes[0]
    with unit_of_work(ours.org):
        with pytest.raises(IntegrityError), transaction.atomic():
            Note.objects.update(text="undone")
            Note.objects.create(pk=ours.pk, org=ours.org)
        assert list(Note.objects.values_list("text", flat=True)) == [ours.text]


def test_nothing_outlives_it(notes):
    before = sql(SESSION)
    with unit_of_work(notes[0].org):
        assert sql(SESSION) == [("pg_database_owner", f'{{"{notes[0].org.pk}"}}', "", "30s", "30s")]
    assert sql(SESSION) == before
    with pytest.raises(ZeroDivisionError), unit_of_work(notes[0].org):
        raise ZeroDivisionError
    assert sql(SESSION) == before


def test_a_slow_statement_is_cancelled(commits, settings):
    settings.TENANCY_STATEMENT_TIMEOUT = 0.05
    with pytest.raises(OperationalError, match="statement timeout"), unit_of_work("a"):
        sql("SELECT pg_sleep(5)")


@pytest.mark.django_db(transaction=True, databases=["default", "shard"])
def test_it_works_on_another_alias_and_opens_only_that_one():
    with unit_of_work("a", using="shard"):
        Tag.objects.create(team="a")
        with pytest.raises(NoUnitOfWork, match="'default'"):
            Tag.objects.using("default").count()
    assert (len(everywhere(Tag, "shard")), len(everywhere(Tag))) == (1, 0)


def test_a_form_can_tell_that_a_parent_is_another_tenants(notes):
    with unit_of_work(note.org for note in notes):
        Reply(org=notes[0].org, note=notes[0]).full_clean()
        with pytest.raises(ValidationError, match="another workspace"):
            Reply(org=notes[0].org, note=notes[1]).full_clean()


@pytest.mark.parametrize("debug", [False, True])
def test_copy_needs_a_unit_of_work_like_any_query(commits, settings, debug):
    def copied():
        with connection.cursor() as cursor, cursor.copy("COPY lab_note (id) TO STDOUT") as copy:
            return [int(pk) for (pk,) in copy.rows()]

    settings.DEBUG = debug
    ours, _ = NoteFactory(), NoteFactory()
    with pytest.raises(NoUnitOfWork):
        copied()
    with unit_of_work(ours.org):
        assert copied() == [ours.pk]


@dataclass(frozen=True)
class FrozenError(Exception):
    code: int


@pytest.mark.parametrize(
    "block", [lambda: unit_of_work("a"), lambda: ROUTE_NOTE("x"), lambda: maintenance("a test")]
)
def test_a_frozen_exception_passes_through_as_it_is(db, block):
    with pytest.raises(FrozenError), block():
        raise FrozenError(1)


def test_set_rollback_undoes_it_quietly_as_in_atomic(notes):
    with unit_of_work(notes[0].org):
        Note.objects.update(text="undone")
        transaction.set_rollback(True)
    assert everywhere(Note.objects.filter(text="undone")) == []


def test_an_inner_set_rollback_does_not_excuse_a_later_swallowed_error(notes):
    with pytest.raises(TransactionAborted), unit_of_work(notes[0].org):
        with transaction.atomic():
            transaction.set_rollback(True)
        with suppress(IntegrityError):
            Note.objects.create(pk=notes[0].pk, org=notes[0].org)


@pytest.mark.parametrize("query", [Note.objects.count, Tag.objects.count])
def test_tenants_tables_cannot_be_read_from_the_default_workspace(notes, query):
    with unit_of_work(DEFAULT_WORKSPACE):
        assert Trace.objects.count() == 0
        with pytest.raises(NoUnitOfWork, match=r"only the default workspace.*plain transaction"):
            query()


def test_a_set_rollback_on_a_closed_connection_excuses_no_later_error(commits):
    note = NoteFactory()
    with unit_of_work(note.org):
        transaction.set_rollback(True)
        connection.close()
    with pytest.raises(TransactionAborted), unit_of_work(note.org), suppress(IntegrityError):
        Note.objects.create(pk=note.pk, org=note.org)


def test_it_will_not_decorate_a_function_whose_body_would_run_after_it():
    def generator():
        yield

    async def coroutine():
        pass

    async def async_generator():
        yield

    for function in (generator, coroutine, async_generator):
        with pytest.raises(TypeError, match=function.__name__):
            unit_of_work("a")(function)


def test_an_iterator_that_outlives_its_unit_of_work_does_not_abort_the_next(commits, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "DISABLE_SERVER_SIDE_CURSORS", False)
    first, second = NoteFactory(), NoteFactory()
    with unit_of_work(first.org):
        half_read = Note.objects.iterator()
        next(half_read)
    with unit_of_work(second.org):
        del half_read
        assert list(Note.objects.iterator()) == [second]
        assert sql("SELECT FROM pg_cursors") == []
