"""Each app without those above it. See host/scenario.py for what is done."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.receiver import Receiver

SMALLEST = """
import environ
INSTALLED_APPS = ["tenancy", "outbox"]
DATABASES = {"default": environ.Env().db("DATABASE_URL")}
"""

WITHOUT_TENANTS = """
from django.core.management import call_command
from django.db import transaction
from outbox.consumers import consumer
from outbox.events import Event, publish
from outbox.jobs import job

class Greeted(Event, type="greeted"):
    name: str

@job(name="say")
def say(*, words: str):
    print(words)

consumer(Greeted, name="greet")(lambda event: say.enqueue(words=f"Hello, {event.payload.name}"))
with transaction.atomic():
    publish(Greeted(name="world"))
call_command("drain_outbox", "--once")
"""


def test_a_project_with_no_tenants_needs_two_apps_and_migrate(installed, tmp_path, new_database):
    (tmp_path / "smallest.py").write_text(SMALLEST)
    how = {"cwd": tmp_path, "DJANGO_SETTINGS_MODULE": "smallest", "DATABASE_URL": new_database()}
    installed.python("-m", "django", "migrate", **how)
    assert "Hello, world" in installed.python("-m", "django", "shell", "-c", WITHOUT_TENANTS, **how)


@pytest.mark.parametrize("apps", ["", "outbox", "outbox notifications", "outbox webhooks"])
def test_with_its_own_users_and_tenants_on_two_databases(installed, tmp_path, new_database, apps):
    host = shutil.copytree(Path(__file__).parent / "host", tmp_path / "host")
    with Receiver() as receiver:
        how = {"DATABASE_URL": new_database(), "EU_URL": new_database(), "HOOK_URL": receiver.url}
        seen = json.loads(installed.python("scenario.py", cwd=host, APPS=apps, **how))

    expected = {"orders": {"default": ["ours"], "eu": ["theirs"]}}
    if "outbox" in apps:
        expected["shipped"] = {"default": ["ours"], "eu": ["theirs"]}
    if "notifications" in apps:
        expected |= {"mail": ["ours", "theirs"], "inbox": ["theirs", "ours"], "unread": ["ours"]}
    assert seen == expected
    sent = [(request.path, request.json["item"]) for request in receiver.news]
    assert sent == ([("/default", "ours"), ("/eu", "theirs")] if "webhooks" in apps else [])
