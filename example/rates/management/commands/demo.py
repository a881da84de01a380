import time
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.management import BaseCommand, call_command

from rates.models import Property, Room, User, Workspace
from rates.services import change_rate, record_booking
from rates.stand_in import stand_in
from tenancy.transaction import unit_of_work
from webhooks.destinations import check_url
from webhooks.endpoints import create_endpoint
from webhooks.host import Place


class Command(BaseCommand):
    help = "Open a hotel, change a rate fifty times, take a booking, and run the worker."

    def handle(self, *args: Any, **options: Any) -> None:
        with stand_in() as channel, stand_in() as customer:
            settings.CHANNEL_URL = channel.url
            settings.WEBHOOKS_ALLOWED_NETWORKS = [customer.network]
            room = open_hotel(customer.url)
            for rate in range(9001, 9051):
                change_rate(room, rate)
            record_booking(room.property.channel_id, "B-1", "A guest")
            time.sleep(1)  # The sync's delay.
            call_command("drain_outbox", "--once")
        webhooks = sum("rate" in body for body in customer.bodies)
        self.stdout.write(f"The channel was sent {channel.bodies}.")
        self.stdout.write(f"The customer was sent {webhooks} webhooks.")


def open_hotel(webhook_url: str) -> Room:
    workspace = Workspace.objects.create(name="Seaside Hotels")
    manager, _ = User.objects.get_or_create(username="manager", email="manager@example.com")
    workspace.members.add(manager, *User.objects.filter(is_superuser=True))
    destination = check_url(webhook_url)
    with unit_of_work(workspace):
        create_endpoint(Place(workspace), destination)
        hotel = Property.objects.create(
            workspace=workspace, name="The Pier", channel_id=uuid4().hex
        )
        return Room.objects.create(workspace=workspace, property=hotel, name="Double", rate=9000)
