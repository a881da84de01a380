from typing import Any

from django.core.management import BaseCommand

from forge.consumers.reference import event_reference


class Command(BaseCommand):
    help = "Print the forge's events, with their payloads and webhooks, as Markdown."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> str:
        return event_reference()
