"""The entry point of `manage.py` and of `python -m forge`."""

import os
import sys
from contextlib import nullcontext

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from forge.local.database import as_owner, database
from forge.local.errors import CannotRun

# `up` starts the database itself, once it knows that its port is free.
NEEDS_NO_DATABASE = {
    "up",
    "help",
    "version",
    "--version",
    "tenancy_report",
    "event_reference",
    "diffsettings",
}
# They change the schema, or work on the whole database.
NEEDS_OWNER = {
    "createcachetable",
    "dbshell",
    "dumpdata",
    "flush",
    "inspectdb",
    "loaddata",
    "migrate",
    "remove_stale_contenttypes",
    "tenancy_login",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "forge.site.settings")
    arguments = sys.argv[1:] or ["help"]
    asks_for_help = {"-h", "--help"} & set(arguments)
    try:
        django.setup()
        if asks_for_help or arguments[0] in NEEDS_NO_DATABASE:
            execute_from_command_line()
        else:
            with database(), as_owner() if arguments[0] in NEEDS_OWNER else nullcontext():
                execute_from_command_line()
    except (CannotRun, ImproperlyConfigured) as error:
        sys.exit(str(error))
    except PermissionError as error:
        sys.exit(f"Cannot use {error.filename}: permission denied. Is DATA_DIR another user's?")
    except OperationalError as error:
        sys.exit(f"The database failed: {str(error).splitlines()[0]}")
