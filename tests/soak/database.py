"""The soak's own PostgreSQL, which it crashes and replaces."""

from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from forge.local.postgres import SERVING_LOGIN
from tenancy._database.serving_login import set_up_login
from tests.support.basics import sql, unguarded_sql
from tests.support.databases import PASSWORD, tcp_settings
from tests.support.replication import replicated_cluster

FENCE = " AND worker_id = lease AND done = was_done"
# Only processes crash, never the machine, so fsync would save nothing.
SETTINGS = {"max_connections": 400, "fsync": "off"}


@contextmanager
def migrated_database():
    with replicated_cluster(settings.DATA_DIR / "postgres", **SETTINGS) as pair:
        connection.settings_dict.update(tcp_settings(pair.primary))
        call_command("migrate", run_syncdb=True, verbosity=0)
        set_up_login(connection, SERVING_LOGIN)
        sql(f"ALTER ROLE {SERVING_LOGIN} PASSWORD '{PASSWORD}'")
        yield pair


def remove_fence():
    """Let a process record an event that is no longer its own, to show that the soak can fail."""
    [(definition,)] = sql("SELECT pg_get_functiondef('outbox_record_events'::regproc)")
    assert FENCE in definition
    unguarded_sql(definition.replace(FENCE, ""))
