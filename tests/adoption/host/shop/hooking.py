from outbox.consumers import consumer
from shop.events import Ordered
from webhooks.fanout import Webhook, fan_out
from webhooks.host import Host, Place


class ShopHost(Host):
    def place_for(self, request, shop):
        return Place(shop, database=shop)


@consumer(Ordered, name="shop.hook")
def send(event):
    fan_out([Webhook(event, "ordered", event.payload.model_dump)])
