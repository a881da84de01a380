"""What migrations since 0.1.0 do to its rows on purpose. A new column or table needs no entry.

Each function takes a row of the old table, and returns what must be in the database in its place,
as pairs of a table and a row:

    def rename_attempts(row):
        row["failures"] = row.pop("attempts")
        return [("outbox_job", row)]

    CHANGES = {"outbox_job": rename_attempts}

Return no pair for a row that is deleted.
"""

CHANGES = {}
