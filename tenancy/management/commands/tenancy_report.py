from typing import Any

from django.core.management import BaseCommand

from tenancy._report import report


class Command(BaseCommand):
    help = "List every tenant table, policy and capability."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> str:
        return "\n".join(report())
