"""The supported ways to work on every tenant: maintenance, Django's tools, and backups."""

import subprocess

import pytest
from django.core.management import call_command
from django.db import connection, migrations
from django.db.migrations.state import ProjectState

from forge.accounts.models import User
from forge.issues.models import Comment
from forge.repos.models import Repository
from outbox.events import publish
from outbox.models import OutboxEvent
from tenancy._database import provisioning
from tenancy._registry import tenant_tables
from tenancy.errors import IsolationNotInForce, TenancyError
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import CommentFactory, NoteFactory, RepositoryFactory, UserFactory
from tests.lab.events import Poked
from tests.lab.models import Note, Reply
from tests.support.api import Api
from tests.support.basics import database_problems, everywhere, sql
from tests.support.databases import connected_as, url_of
from tests.support.queue import all_processed, drain, poke

pytestmark = pytest.mark.usefixtures("commits")


def test_a_backfill_sees_every_tenant_may_publish_and_is_logged(caplog):
    notes = NoteFactory.create_batch(2)
    with maintenance("backfill the texts"):
        assert Note.objects.update(text="filled") == 2
        publish(Poked(), workspace=notes[0].org)
        with unit_of_work(notes[1].org):
            assert Note.objects.count() == 1
        assert Note.objects.count() == 2
    assert "backfill the texts" in caplog.text


def test_maintenance_is_no_way_out_of_a_unit_of_work():
    with unit_of_work("a"), pytest.raises(TenancyError, match="cannot widen"), maintenance("x"):
        pass


def test_dumpdata_flush_and_loaddata_make_a_round_trip(tmp_path):
    notes = NoteFactory.create_batch(2)
    poke("")
    call_command("dumpdata", "lab", "outbox", output=tmp_path / "all.json", verbosity=0)
    call_command("flush", interactive=False, verbosity=0)
    assert everywhere(Note) == []
    call_command("loaddata", tmp_path / "all.json", verbosity=0)
    assert everywhere(Note) == notes
    drain()
    assert all_processed()


def test_constraints_can_be_removed_and_added_again():
    with connection.schema_editor() as editor:
        for model in (Reply, Note):
            for constraint in model._meta.constraints:
                editor.remove_constraint(model, constraint)
    assert (
        sql("SELECT FROM pg_policies WHERE tablename = ANY(%s)", [["lab_note", "lab_reply"]]) == []
    )
    with connection.schema_editor() as editor:
        for model in (Reply, Note):
            for constraint in model._meta.constraints:
                editor.add_constraint(model, constraint)
    assert database_problems() == []


def test_the_admin_deletes_a_user_with_all_that_is_theirs(team, client):
    doomed = team.member
    RepositoryFactory(workspace=doomed)
    CommentFactory(issue=team.issue, author=doomed)
    Api(doomed).post("/user/repos", name="published")
    client.force_login(UserFactory(admin=True))
    url = f"/admin/accounts/user/{doomed.pk}/delete/"

    assert client.get(url).status_code == 200
    assert client.post(url, {"post": "yes"}).status_code == 302

    assert not User.objects.filter(pk=doomed.pk).exists()
    assert everywhere(Repository) == [team.repository]
    assert everywhere(OutboxEvent) == []
    assert [comment.author for comment in everywhere(Comment)] == [None]


@pytest.mark.parametrize("options", [[], ["--no-owner", "--no-acl"]])
def test_a_dump_restores_whole_and_isolated(cluster, team, options):
    ours, _ = NoteFactory(), NoteFactory()
    Api(team.member).post(team.comments_path, body="Waiting at the time of the backup")
    counts = {model: len(everywhere(model)) for model in tenant_tables().values()}
    config = connection.settings_dict
    dump = subprocess.check_output([cluster.program("pg_dump"), "-Fc", url_of(config)])

    sql("CREATE DATABASE restored")
    try:
        with connected_as(NAME="restored"):
            restore = [cluster.program("pg_restore"), "--exit-on-error", "-d", url_of(config)]
            subprocess.run([*restore, *options], input=dump, check=True)
            if options:
                call_command("migrate", verbosity=0)  # Grants the rights that were left out.
            assert {model: len(everywhere(model)) for model in counts} == counts
            assert database_problems() == []
            with unit_of_work(ours.org):
                assert list(Note.objects.all()) == [ours]
            drain()
            assert all_processed()
    finally:
        sql("DROP DATABASE restored WITH (FORCE)")


def test_a_data_migration_can_open_a_unit_of_work_on_a_table_that_is_brand_new():
    provisioning.before_migrating("default")
    sql("CREATE TABLE brand_new (id serial)")
    with unit_of_work("a"):
        assert sql("INSERT INTO brand_new DEFAULT VALUES RETURNING id") == [(1,)]
    sql("DROP TABLE brand_new")
    provisioning.after_migrating("default")
    assert sql("SELECT FROM pg_default_acl") == []


def test_a_data_migration_can_open_a_unit_of_work_before_a_later_one_adds_a_policy():
    def seed(apps, editor):
        with unit_of_work("a"):
            publish(Poked())
            with pytest.raises(IsolationNotInForce, match="lab_reply"):
                Reply.objects.count()

    migration, policy = migrations.Migration("0002_seed", "lab"), Reply._meta.constraints[0]
    migration.operations = [migrations.RunPython(seed)]
    with connection.schema_editor() as editor:
        editor.remove_constraint(Reply, policy)
        migration.apply(ProjectState(), editor)
        editor.add_constraint(Reply, policy)
    assert len(everywhere(OutboxEvent)) == 1
