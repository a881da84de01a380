from outbox.events import Event


class RateChanged(Event, type="rate.changed"):
    room_id: int
    rate: int


class BookingReported(Event, type="booking.reported"):
    property_id: int
    reference: str
    guest: str


class BookingReceived(Event, type="booking.received"):
    booking_id: int
