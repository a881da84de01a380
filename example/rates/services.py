from outbox.events import publish
from rates.events import BookingReported, RateChanged
from rates.jobs import sync_rates
from rates.models import ROUTE, ChannelChange, Property, Room
from tenancy.transaction import unit_of_work


def change_rate(room: Room, rate: int) -> None:
    with unit_of_work(room.workspace_id):
        room.rate = rate
        room.save(update_fields=["rate"])
        ChannelChange.objects.create(workspace_id=room.workspace_id, room=room, rate=rate)
        publish(RateChanged(room_id=room.pk, rate=rate), scope=room.property_id)
        sync_rates.using(key=room.property_id, delay=1).enqueue(property_id=room.property_id)


def record_booking(channel_id: str, reference: str, guest: str) -> None:
    with ROUTE(channel_id):
        hotel = Property.objects.get(channel_id=channel_id)
    with unit_of_work(hotel.workspace_id):
        publish(
            BookingReported(property_id=hotel.pk, reference=reference, guest=guest),
            scope=hotel,
            deduplication_key=f"{hotel.pk} {reference}",
        )
