from notifications.fanout import Notice, notify
from notifications.host import Host
from notifications.models import Reason
from outbox.consumers import consumer
from shop.events import Ordered
from shop.models import Customer


class ShopHost(Host):
    def site_url(self):
        return "https://shop.example"

    def permitted(self, readers):
        return readers

    def databases(self, user):
        return ["default", "eu"]


@consumer(Ordered, name="shop.notify")
def tell(event):
    wording = {"thread": "order", "title": event.payload.item, "url": "", "text": "It is ordered."}
    notify([Notice(event=event, addressed={Customer.objects.get().pk: Reason.OWNER}, **wording)])
