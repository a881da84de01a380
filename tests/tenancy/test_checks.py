import pytest
from django.db import connection, connections, models
from django.test.utils import isolate_apps

from tenancy._database.catalog import forget_catalogs
from tenancy.checks.models import model_problems
from tenancy.checks.settings import check_database_settings, check_middleware
from tenancy.errors import IsolationNotInForce
from tenancy.policies import SameWorkspace, TenantPolicy
from tenancy.transaction import unit_of_work
from tests.support.basics import database_problems, unguarded_sql


def ids(problems):
    return sorted(problem.id.removeprefix("tenancy.") for problem in problems)


@pytest.fixture
def declare():
    """Declare a model in an app registry of the test's own."""

    def declare(name, *constraints, base=models.Model, abstract=False, **fields):
        options = {"app_label": "lab", "abstract": abstract, "constraints": list(constraints)}
        meta = type("Meta", (), options)
        return type(name, (base,), {"__module__": __name__, "Meta": meta, **fields})

    with isolate_apps("tests.lab") as registry:
        declare.problems = lambda: ids(
            model_problems(registry.get_models(include_auto_created=True))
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


def test_a_policy_on_the_key_of_a_parent_rather_than_of_the_tenant(declare, parent):
    key = models.ForeignKey(parent, models.CASCADE)
    declare("Line", TenantPolicy(name="line", field="order"), order=key)
    assert declare.problems() == ["E006"]


def test_a_policy_may_name_a_tenant_model_that_has_a_policy_of_its_own(declare):
    org = declare("Tenant", TenantPolicy(name="tenant", field="id"))
    key = models.OneToOneField(org, models.CASCADE, primary_key=True)
    profile = declare("Profile", TenantPolicy(name="profile"), workspace=key)
    declare("Row", TenantPolicy(name="row"), workspace=models.ForeignKey(profile, models.CASCADE))
    assert declare.problems() == []


def test_two_tenant_models_whose_ids_overlap(declare):
    for name in ("Team", "Person"):
        key = models.ForeignKey(declare(name), models.CASCADE)
        declare(f"Of{name}", TenantPolicy(name=name), workspace=key)
    assert declare.problems() == ["W007"]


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
    assert ids(check_middleware()) == ["E012"]
    settings.MIDDLEWARE = others
    assert ids(check_middleware()) == ["E010"]
    del settings.TENANCY_RESOLVER
    assert ids(check_middleware()) == []
    settings.MIDDLEWARE = [*others, ours]
    assert ids(check_middleware()) == ["E011"]


@pytest.mark.parametrize("options", [{"assume_role": "x"}, {"options": "-c app.workspace_ids={1}"}])
def test_session_wide_context(monkeypatch, options):
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", options)
    assert ids(check_database_settings()) == ["E021"]


def test_another_kind_of_database(monkeypatch):
    monkeypatch.setattr(connections["shard"], "vendor", "sqlite")
    assert ids(check_database_settings()) == ["E020"]


def test_an_old_postgresql(db, monkeypatch):
    monkeypatch.setattr(type(connection.connection.info), "server_version", 130012)
    assert database_problems() == ["E030"]


@pytest.mark.parametrize(
    ("tampering", "expected"),
    [
        ("ALTER TABLE lab_note DISABLE ROW LEVEL SECURITY", "E032"),
        ("DROP POLICY note_tenant ON lab_note", "E033"),
        ("CREATE POLICY wide_open ON lab_note USING (true)", "E033"),
        ("CREATE VIEW all_notes AS TABLE lab_note", "W035"),
    ],
)
def test_policies_that_are_not_in_force(db, tampering, expected):
    unguarded_sql(tampering)
    assert database_problems() == [expected]


def test_a_process_refuses_to_serve_a_table_whose_security_is_off(db):
    unguarded_sql("ALTER TABLE lab_note DISABLE ROW LEVEL SECURITY")
    forget_catalogs()
    with pytest.raises(IsolationNotInForce, match="off on lab_note"), unit_of_work("a"):
        pass
