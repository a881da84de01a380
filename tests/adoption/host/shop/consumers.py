from importlib import import_module

from django.apps import apps

from outbox.consumers import consumer
from outbox.jobs import current_job, job
from shop.events import Ordered
from shop.models import Order
from tenancy.transaction import unit_of_work


@consumer(Ordered, name="shop.pack")
def pack(event):
    ship.enqueue(order_id=Order.objects.get().pk)


@job(name="shop.ship")
def ship(*, order_id: int):
    with unit_of_work(current_job().workspace):
        Order.objects.filter(pk=order_id).update(shipped=True)


for app, module in {"notifications": "notifying", "webhooks": "hooking"}.items():
    if apps.is_installed(app):
        import_module(f"shop.{module}")
