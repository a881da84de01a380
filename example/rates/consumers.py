from collections.abc import Sequence

from django.conf import settings

from notifications.fanout import Notice, notify
from notifications.models import Reason
from outbox.consumers import Envelope, batch_consumer, consumer
from outbox.events import publish
from rates.events import BookingReceived, BookingReported, RateChanged
from rates.models import Booking
from webhooks.fanout import Webhook, fan_out


@consumer(BookingReported, name="rates.save_booking")
def save_booking(event: Envelope[BookingReported]) -> None:
    booking = Booking.objects.create(workspace_id=event.workspace, **event.payload.model_dump())
    publish(BookingReceived(booking_id=booking.pk), scope=booking.property_id)


@consumer(BookingReceived, name="rates.tell_staff")
def tell_staff(event: Envelope[BookingReceived]) -> None:
    for booking in Booking.objects.filter(pk=event.payload.booking_id):
        notice = Notice(
            event=event,
            thread=f"bookings/{booking.pk}",
            title=f"Booking {booking.reference} at {booking.property.name}",
            url=f"{settings.SITE_URL}/notifications/",
            text=f"{booking.guest} has booked a stay.",
            participants={user.pk: Reason.OWNER for user in booking.workspace.members.all()},
        )
        notify([notice])


@batch_consumer(RateChanged, name="rates.send_webhooks")
def send_webhooks(events: Sequence[Envelope[RateChanged]]) -> None:
    fan_out([Webhook(event, "rate.changed", event.payload.model_dump) for event in events])
