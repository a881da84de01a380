from outbox.events import Event


class RateChanged(Event, type="rate.changed"):
    room_id: int
    rate: int


class BookingReceived(Event, type="booking.received"):
    booking_id: int
