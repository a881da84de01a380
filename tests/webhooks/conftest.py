import pytest

from outbox.consumers import batch_consumer
from outbox.events import Event, publish
from tenancy.transaction import unit_of_work
from tests.support.basics import everywhere
from tests.support.queue import drain
from webhooks.destinations import check_url
from webhooks.endpoints import create_endpoint
from webhooks.fanout import Webhook, fan_out
from webhooks.host import Place
from webhooks.models import Delivery, Endpoint


class Shop:
    """A host that is not the forge."""

    def __init__(self, receiver):
        class Sold(Event, type="test.sold"):
            name: str
            number: int

        self.receiver, self.Sold, self.built = receiver, Sold, []
        batch_consumer(Sold, name="test.fan_out")(self.fan_out)

    def fan_out(self, events):
        def build(event):
            self.built.append(event.id)
            return {"number": event.payload.number, "workspace": event.workspace}

        fan_out([Webhook(e, e.payload.name, lambda e=e: build(e)) for e in events])

    def add(self, path="/", *, url=None, workspace="a", scope=None, **options):
        """Add an endpoint, and forget its ping."""
        destination = check_url(url or self.receiver.url + path)
        with unit_of_work(workspace):
            endpoint, self.secret = create_endpoint(Place(workspace, scope), destination, **options)
            endpoint.deliveries.all().delete()
        return endpoint

    def sell(self, count=1, *, name="order.paid", workspace="a", scope=None, then_drain=True):
        with unit_of_work(workspace):
            for number in range(count):
                publish(self.Sold(name=name, number=number), scope=scope)
        if then_drain:
            drain()

    def answer(self, status, body=b"", **headers):
        self.receiver.answer = lambda handler: handler.reply(status, body, **headers)

    @property
    def states(self):
        return [delivery.state for delivery in everywhere(Delivery)]

    @property
    def endpoint(self):
        return everywhere(Endpoint)[0]


@pytest.fixture
def shop(commits, receiver, settings):
    del settings.WEBHOOKS_HOST
    return Shop(receiver)
