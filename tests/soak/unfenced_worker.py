"""A worker whose finishing statements match any holder's rows, to show that the soak can fail."""

import django
from django.core.management import execute_from_command_line

from outbox import sql

if __name__ == "__main__":
    for name in ("finish", "record_progress"):
        unfenced = sql._QUERIES[name].replace(" AND worker_id = %(worker)s", "")
        assert unfenced != sql._QUERIES[name]
        sql._QUERIES[name] = unfenced
    django.setup()
    execute_from_command_line()
