import pytest
from django.core.checks import run_checks
from django.db import connection, connections, models
from django.test.utils import isolate_apps

from tenancy import checks, logins
from tenancy.errors import IsolationNotInForce
from tenancy.policies import SameWorkspace, TenantPolicy
from tenancy.transaction import unit_of_work
from tests.support.basics import unguarded_sql


def ids(problems):
    return sorted(problem.id.removeprefix("tenancy.") for problem in problems)


def database_problems():
    return ids(run_checks(databases=["default"]))


@pytest.fixture
def declare():
    """Declare a model in an app registry of the test's own."""

    def declare(name, *constraints, base=models.Model, abstract=False, **fields):
        options = {"app_label": "lab", "abstract": abstract, "constraints": list(constraints)}
        meta = type("Meta", (), options)
        return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})

    with isolate_apps("tests.lab") as registry:
        declare.problems = lambda: ids(
            checks.model_problems(registry.get_models(include_auto_created=True))
        )
        yield declare


@pytest.fixture
def parent(declare):
    return declare("Parent", TenantPolicy(name="parent"), workspace=models.TextField())


def test_the_project_passes_every_check(db):
    assert database_problems() == []


def test_a_child_whose_meta_drops_the_inherited_policy(declare):
    policy = TenantPolicy(name="%(class)s")
    base = declare("Base", policy, abstract=True, workspace=models.TextField())
    declare("Forgetful", base=base)
    assert declare.problems() == ["E001"]


def test_a_multi_table_child(declare, parent):
    declare("Child", base=parent)
    assert declare.problems() == ["E001"]


def test_a_model_that_points_at_tenant_data(declare, parent):
    declare("Attachment", parent=models.ForeignKey(parent, models.CASCADE))
    assert declare.problems() == ["E001"]


def test_an_automatic_many_to_many_table(declare, parent):
    declare("Label", parents=models.ManyToManyField(parent))
    assert declare.problems() == ["E001"]


def test_two_policies_or_a_missing_field(declare):
    declare("Twice", TenantPolicy(name="a"), TenantPolicy(name="b"), workspace=models.TextField())
    declare("Typo", TenantPolicy(name="c", field="orgg"))
    assert declare.problems() == ["E002", "E003"]


def test_a_tenant_key_that_is_not_the_tenants_primary_key(declare):
    org = declare("Tenant", number=models.IntegerField(unique=True))
    key = models.ForeignKey(org, models.CASCADE, to_field="number")
    declare("Row", TenantPolicy(name="row"), workspace=key)
    assert declare.problems() == ["E004"]


@pytest.mark.parametrize(
    ("rules", "attributes", "expected"),
    [
        ([], {}, ["W005"]),
        ([SameWorkspace(name="same", field="parent")], {}, []),
        ([], {"crosses_workspaces": ["parent"]}, []),
    ],
)
def test_a_foreign_key_that_could_cross(declare, parent, rules, attributes, expected):
    fields = {"workspace": models.TextField(), "parent": models.ForeignKey(parent, models.CASCADE)}
    declare("Child", TenantPolicy(name="child"), *rules, **fields, **attributes)
    assert declare.problems() == expected


def test_missing_or_misplaced_middleware(settings):
    *others, ours = settings.MIDDLEWARE
    settings.MIDDLEWARE = [ours, *others]
    assert ids(checks.check_middleware()) == ["E012"]
    settings.MIDDLEWARE = others
    assert ids(checks.check_middleware()) == ["E010"]
    del settings.TENANCY_RESOLVER
    assert ids(checks.check_middleware()) == []
    settings.MIDDLEWARE = [*others, ours]
    assert ids(checks.check_middleware()) == ["E011"]


@pytest.mark.parametrize("options", [{"assume_role": "x"}, {"options": "-c app.workspace_ids={1}"}])
def test_session_wide_context(monkeypatch, options):
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", options)
    assert ids(checks.check_database_settings()) == ["E021"]


def test_another_kind_of_database(monkeypatch):
    monkeypatch.setattr(connections["shard"], "vendor", "sqlite")
    assert ids(checks.check_database_settings()) == ["E020"]


def test_an_old_postgresql(db, monkeypatch):
    monkeypatch.setattr(type(connection.connection.info), "server_version", 130012)
    assert database_problems() == ["E030"]


@pytest.mark.parametrize(
    ("tampering", "expected"),
    [
        ("ALTER TABLE lab_note DISABLE ROW LEVEL SECURITY", "E032"),
        ("DROP POLICY note_tenant ON lab_note", "E033"),
        ("CREATE POLICY wide_open ON lab_note USING (true)", "E033"),
        ("CREATE VIEW all_notes AS TABLE lab_note", "E035"),
        ("CREATE VIEW notes WITH (security_invoker = true) AS TABLE lab_note", "E036"),
    ],
)
def test_policies_that_are_not_in_force(db, monkeypatch, tampering, expected):
    monkeypatch.setattr(logins, "_logins", {})
    unguarded_sql(tampering)
    assert database_problems() == [expected]


def test_a_process_refuses_to_serve_a_table_whose_security_is_off(db, monkeypatch):
    monkeypatch.setattr(logins, "_logins", {})
    unguarded_sql("ALTER TABLE lab_note DISABLE ROW LEVEL SECURITY")
    with pytest.raises(IsolationNotInForce, match="off on lab_note"), unit_of_work("a"):
        pass
