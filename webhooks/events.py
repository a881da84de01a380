from outbox.events import Event


class EndpointDisabled(Event, type="webhook.endpoint_disabled"):
    """An endpoint was disabled, and not by its owner. Consume this to tell them."""

    endpoint_id: int
