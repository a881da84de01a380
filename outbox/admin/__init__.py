from outbox.admin import overview, pauses, rows
from outbox.admin.base import OperatorAdmin
from outbox.admin.links import Link, describes

__all__ = ["Link", "OperatorAdmin", "describes", "overview", "pauses", "rows"]
