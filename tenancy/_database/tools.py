"""Whether one of Django's own tools for whole databases is the caller."""

from traceback import walk_stack

# They run as the login, which sees every workspace.
WHOLE_DATABASE_TOOLS = frozenset(
    {
        "django.contrib.contenttypes.management.commands.remove_stale_contenttypes",
        "django.core.management.commands.dumpdata",
        "django.core.management.commands.flush",
        "django.core.management.commands.inspectdb",
        "django.core.management.commands.loaddata",
        "django.core.management.commands.migrate",
        "django.db.backends.base.creation",
        "django.db.backends.base.schema",
        "django.db.migrations.migration",
    }
)


def is_whole_database_tool() -> bool:
    frames = walk_stack(None)
    return any(frame.f_globals.get("__name__") in WHOLE_DATABASE_TOOLS for frame, _ in frames)
