"""The forge's settings, plus the `lab` app. Child processes get theirs through TEST_SETTINGS."""

import atexit
import json
import os
import shutil
import tempfile

_given = json.loads(os.environ.get("TEST_SETTINGS", "{}"))

# Nothing of the developer's own environment or .env file may reach the tests.
for _name in (
    "DATABASE_URL",
    "LISTEN_DATABASE_URL",
    "EMAIL_URL",
    "METRICS_TOKEN",
    "EMAIL_FROM",
    "SITE_URL",
):
    os.environ[_name] = ""
os.environ["WEBHOOKS_ALLOWED_NETWORKS"] = os.environ["SECRET_KEY_FALLBACKS"] = ""
os.environ["SECRET_KEY"] = "only for the tests"
if not _given:
    os.environ["DATA_DIR"] = tempfile.mkdtemp(prefix="forge-test-")
    atexit.register(shutil.rmtree, os.environ["DATA_DIR"], ignore_errors=True)

from forge.site import settings as _forge  # noqa: E402
from forge.site.settings import *  # noqa: E402, F403

INSTALLED_APPS = [*_forge.INSTALLED_APPS, "tests.lab"]
DATABASES = {alias: dict(_forge.DATABASES["default"]) for alias in ("default", "shard")}
DATABASES["shard"]["NAME"] = "shard"
DATABASE_ROUTERS = ["tenancy.routers.UnitOfWorkRouter"]
OUTBOX_WORKSPACE_MODEL = None  # The lab names its workspaces as it likes.
SILENCED_SYSTEM_CHECKS = ["tenancy.W007"]  # The lab and the forge each have a tenant model.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True

globals().update(_given)
