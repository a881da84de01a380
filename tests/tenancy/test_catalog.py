"""What counts as tenant data comes from PostgreSQL's catalog, however its name is spelt."""

from contextlib import contextmanager
from io import StringIO

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection, models
from django.test.utils import isolate_apps
from hypothesis import given
from hypothesis import strategies as st
from psycopg.sql import Identifier

from tenancy import _registry
from tenancy._database import catalog, provisioning
from tenancy._database.statements import Name, read_statement
from tenancy.errors import IsolationNotInForce, NoUnitOfWork, TenancyError
from tenancy.maintenance import maintenance
from tenancy.policies import SameWorkspace, TenantPolicy
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.models import Note, Org, Trace
from tests.support.basics import database_problems, sql, unguarded_sql
from tests.support.databases import PASSWORD, connected_as
from tests.support.logins import SET_UP, drop_roles, logged_in

READINGS = """
    CREATE TABLE extra.reading (workspace text) PARTITION BY LIST (workspace);
    ALTER TABLE extra.reading ENABLE ROW LEVEL SECURITY;
    CREATE POLICY tenant ON extra.reading USING (workspace = ANY (tenancy_workspace_ids()));
    CREATE TABLE extra.reading_rest PARTITION OF extra.reading DEFAULT;
    INSERT INTO extra.reading VALUES ('a'), ('b');
    CREATE TABLE extra.heir () INHERITS (lab_trace);
    CREATE TABLE extra.ancestor (team varchar(8));
    ALTER TABLE lab_tag INHERIT extra.ancestor;
    CREATE VIEW extra.owners_view AS TABLE extra.reading;
    CREATE VIEW extra.callers_view WITH (security_invoker) AS TABLE extra.reading;
    CREATE VIEW extra.view_of_partition WITH (security_invoker) AS TABLE extra.reading_rest;
    CREATE MATERIALIZED VIEW extra.totals AS TABLE extra.reading;
    CREATE VIEW extra.own_totals WITH (security_barrier) AS
        SELECT * FROM extra.totals WHERE workspace = ANY (tenancy_workspace_ids());
"""
PROTECTED = ["reading", "callers_view", "own_totals"]
UNPROTECTED = ["reading_rest", "heir", "ancestor", "owners_view", "view_of_partition", "totals"]


@contextmanager
def migrating():
    provisioning.before_migrating("default")
    yield
    provisioning.after_migrating("default")


@pytest.fixture
def extra(commits):
    """A schema that ends with the test."""
    unguarded_sql("CREATE SCHEMA extra")
    yield
    if unguarded_sql("SELECT FROM pg_inherits WHERE inhrelid = 'lab_tag'::regclass"):
        unguarded_sql("ALTER TABLE lab_tag NO INHERIT extra.ancestor")
    unguarded_sql("DROP SCHEMA extra CASCADE")


@pytest.fixture
def readings(extra):
    with migrating():
        unguarded_sql(READINGS)


@pytest.fixture(params=["superuser", "serving"])
def any_login(request, readings):
    with logged_in([SET_UP] if request.param == "serving" else ["ALTER ROLE {login} SUPERUSER"]):
        yield


@pytest.fixture(params=['"Invoice"', '"extra"."invoice"', 'extra"."lab_org', "Odd name; --"])
def invoices(request, extra, monkeypatch):
    """A tenant model with one row of a's and one of b's."""
    with isolate_apps("tests.lab"):

        class Invoice(models.Model):
            workspace = models.TextField()
            replaces = models.ForeignKey("self", models.CASCADE, null=True, db_index=False)

            class Meta:
                app_label = "lab"
                db_table = request.param
                constraints = [
                    TenantPolicy(name="invoice_tenant"),
                    SameWorkspace(name="invoice_replaces", field="replaces"),
                ]

    monkeypatch.setitem(_registry.tenant_tables(), request.param, Invoice)
    with migrating(), connection.schema_editor() as editor:
        editor.create_model(Invoice)
    with unit_of_work("a", "b"):
        Invoice.objects.bulk_create([Invoice(workspace="a"), Invoice(workspace="b")])
    yield Invoice
    with connection.schema_editor() as editor:
        editor.delete_model(Invoice)


def test_a_table_is_isolated_and_checked_however_its_name_is_written(invoices):
    for query in (invoices.objects.count, lambda: invoices.objects.update(workspace="a")):
        with pytest.raises(NoUnitOfWork):
            query()
    with unit_of_work("a"):
        assert invoices.objects.get().workspace == "a"
    assert Org.objects.count() == 0  # It may share its name with a table of another schema.
    assert database_problems() == []

    table = connection.ops.quote_name(invoices._meta.db_table)
    unguarded_sql(f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY")
    assert database_problems() == ["E032"]
    with pytest.raises(IsolationNotInForce), unit_of_work("a"):
        pass


def test_all_that_holds_a_tenant_tables_rows_is_isolated_or_refused(any_login):
    for name in PROTECTED + UNPROTECTED:
        with pytest.raises(NoUnitOfWork):
            sql(f"TABLE extra.{name}")
    for name in PROTECTED:
        with unit_of_work("a"):
            assert sql(f"TABLE extra.{name}") == [("a",)]
    for name in UNPROTECTED:
        with pytest.raises(IsolationNotInForce, match=name), unit_of_work("a"):
            sql(f"TABLE extra.{name}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege), unit_of_work("a"):
            unguarded_sql(f"TABLE extra.{name}")
    with maintenance("a report"):
        assert sql("TABLE extra.totals") == sql("TABLE extra.reading_rest") == [("a",), ("b",)]


def test_only_a_view_that_can_be_put_right_is_reported(readings):
    assert database_problems() == ["W035"]
    unguarded_sql("ALTER VIEW extra.owners_view SET (security_invoker = true)")
    assert database_problems() == []


def test_a_partition_that_another_process_has_just_made_is_refused(readings):
    with pytest.raises(NoUnitOfWork):
        sql("TABLE extra.reading")
    unguarded_sql("CREATE TABLE extra.new PARTITION OF extra.reading FOR VALUES IN ('c')")
    unguarded_sql("GRANT ALL ON extra.new TO PUBLIC")
    with pytest.raises(IsolationNotInForce), unit_of_work("a"):
        sql("TABLE extra.new")


def test_a_name_that_was_missing_is_not_remembered_as_safe(readings):
    with pytest.raises(Exception, match="does not exist"):
        sql("TABLE extra.new")
    unguarded_sql("CREATE TABLE extra.new PARTITION OF extra.reading FOR VALUES IN ('c')")
    with pytest.raises(NoUnitOfWork):
        sql("TABLE extra.new")


def test_a_change_to_a_known_relation_is_noticed_when_the_catalog_expires(extra, monkeypatch):
    unguarded_sql("CREATE VIEW extra.report AS SELECT 1::bigint AS id")
    assert sql("TABLE extra.report") == [(1,)]
    unguarded_sql("CREATE OR REPLACE VIEW extra.report AS SELECT id FROM lab_note")
    now = catalog.monotonic()
    monkeypatch.setattr(catalog, "monotonic", lambda: now + 600)
    with pytest.raises(NoUnitOfWork):
        sql("TABLE extra.report")


def test_upkeep_that_reads_no_rows_needs_no_unit_of_work(readings):
    for statement in ("VACUUM ANALYZE lab_note", "REINDEX TABLE CONCURRENTLY lab_room"):
        sql(statement)
    with pytest.raises(NoUnitOfWork):
        sql("ANALYZE lab_note; TABLE lab_note")
    with maintenance("refresh the totals"):
        sql("REFRESH MATERIALIZED VIEW extra.totals")
        assert len(sql("TABLE extra.totals")) == 2


@pytest.fixture
def empty_database(commits):
    sql("CREATE DATABASE shop")
    sql(f"CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'")
    yield
    sql("DROP DATABASE shop WITH (FORCE)")
    drop_roles("shop")


def test_a_login_that_looked_safe_before_the_first_migrate_is_refused_after_it(empty_database):
    with connected_as(NAME="shop"):
        sql("GRANT ALL ON DATABASE shop TO shop; GRANT ALL ON SCHEMA public TO shop")
    with connected_as(NAME="shop", USER="shop"):
        with unit_of_work("a"):
            pass
        # As another process would, of which this one hears nothing.
        unguarded_sql(provisioning.FUNCTIONS)
        unguarded_sql("CREATE TABLE lab_trace (workspace text)")
        unguarded_sql(Trace._meta.constraints[0].create_sql(Trace, connection.schema_editor()))
        with pytest.raises(IsolationNotInForce, match="ALTER DATABASE"), unit_of_work("a"):
            pass


def test_tables_in_a_schema_that_is_named_after_the_login(empty_database):
    sql("ALTER DATABASE shop OWNER TO shop")
    with connected_as(NAME="shop", USER="shop"):
        sql("CREATE SCHEMA shop AUTHORIZATION shop")
        call_command("migrate", run_syncdb=True, verbosity=0)
        ours, _ = NoteFactory(), NoteFactory()
        script = call_command("tenancy_login", "shop_web", stdout=StringIO())
    with connected_as(NAME="shop"):
        unguarded_sql(f"{script} ALTER ROLE shop_web PASSWORD '{PASSWORD}'")
    for login in ("shop", "shop_web"):
        with connected_as(NAME="shop", USER=login), unit_of_work(ours.org):
            assert list(Note.objects.all()) == [ours]


@pytest.mark.parametrize(
    "statement",
    ["COMMIT", "select 1; end", "/* x */ ROLLBACK", "RESET ROLE", "SET LOCAL ROLE NONE"],
)
def test_sql_that_would_leave_the_unit_of_work_is_refused(db, statement):
    with unit_of_work("a"), pytest.raises(TenancyError, match="leave the unit of work"):
        sql(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TEMP TABLE copied AS SELECT * FROM lab_note",
        "select 1; create /* x */ local temporary table copied (a int) on commit preserve rows",
        "CREATE TABLE pg_temp.copied (a int)",
        "SELECT * INTO TEMP copied FROM lab_note",
        "DECLARE copied CURSOR WITH HOLD FOR SELECT * FROM lab_note",
    ],
)
def test_sql_that_would_leave_rows_for_the_next_tenant_is_refused(db, statement):
    with unit_of_work("1"), pytest.raises(TenancyError, match="ON COMMIT DROP"):
        sql(statement)


def test_a_temporary_table_or_a_cursor_that_ends_with_its_transaction_works(db):
    with unit_of_work("1"):
        sql("CREATE TEMP TABLE temp ON COMMIT DROP AS SELECT 1 AS hold")
        sql("WITH two AS (SELECT 2) INSERT INTO temp SELECT * FROM two")
        sql("DECLARE copied CURSOR WITHOUT HOLD FOR SELECT hold FROM temp -- with hold")
        assert sql("FETCH ALL copied") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ("select * from Public . LAB_NOTE", True),
        ("SELECT '--', 'it''s' FROM lab_note", True),
        ("SELECT E'\\'' FROM lab_note -- '", True),
        ("SELECT 1 AS \"it's\" FROM lab_note WHERE '' = ''", True),
        ("DO $$ BEGIN EXECUTE 'DELETE FROM lab_note'; END $$", True),
        ("WITH gone AS (DELETE FROM lab_note RETURNING 1) SELECT 1", True),
        ("/* a /* b */ it's */ SELECT id FROM lab_note WHERE text <> ''", True),
        ("SELECT $a$ $$ it's $a$ FROM lab_note WHERE text <> ''", True),
        ("-- A comment\rTABLE lab_note", True),
        ('INSERT INTO "lab_note" ("text") VALUES (1)', True),
        ("UPDATE ONLY (lab_note) SET words = 1", True),
        ("WITH notes AS (TABLE lab_note) SELECT 1", True),
        ("create table copied as table lab_note", True),
        ('INSERT INTO "lab_org" ("name", "lab_note") VALUES (1, 2)', False),
        ('INSERT INTO "lab_org" ("lab_note") SELECT 1 ON CONFLICT("lab_note") DO NOTHING', False),
        ('UPDATE "lab_org" SET "lab_note" = 1', False),
        ("select %(lab_note)s as lab_note", False),
        ("SELECT pg_relation_size('lab_note') -- lab_note", False),
        ('SELECT 1 AS "lab_note" FROM lab_org', False),
        ('SELECT lab_org.lab_note, "LAB_NOTE" FROM lab_org', False),
    ],
)
def test_a_table_is_found_in_sql_by_its_name_alone(db, text, is_named):
    statement = read_statement(text)
    assert bool(catalog.catalog_of(connection, statement.words).named_in(statement)) == is_named


identifiers = st.text("aZ_ '\".;-/*$\\é", min_size=1, max_size=8)


@given(schema=identifiers, table=identifiers, text=identifiers)
def test_no_quoting_hides_a_name(schema, table, text):
    name, literal = Identifier(schema, table).as_string(), psycopg.sql.quote(text)
    assert Name(schema, table) in read_statement(f"SELECT {literal} FROM {name}, {literal}").names
