"""Place one order on each database, and print what came of it."""

import json
import os
import re

import django
from django.apps import apps
from django.core import mail
from django.core.management import call_command
from django.test import Client

ORDERS = {"default": "ours", "eu": "theirs"}


def place_order(shop, item, client):
    from shop.models import Order

    from tenancy.transaction import unit_of_work

    if apps.is_installed("webhooks"):
        hook = {"url": f"{os.environ['HOOK_URL']}/{shop}", "events": "*", "concurrency": 1}
        assert client.post(f"/{shop}/hooks/new/", hook).status_code < 400
    with unit_of_work(shop, using=shop):
        Order.objects.create(shop=shop, item=item)
        if apps.is_installed("outbox"):
            from shop.events import Ordered

            from outbox.events import publish

            publish(Ordered(item=item))
    if apps.is_installed("outbox"):
        call_command("drain_outbox", "--once", database=shop, verbosity=0)


def items(**filters):
    from shop.models import Order

    from tenancy.transaction import unit_of_work

    found = {}
    for shop in ORDERS:
        with unit_of_work(ORDERS, using=shop):
            found[shop] = [order.item for order in Order.objects.filter(**filters)]
    return found


def read_the_inbox(client):
    """Both threads have the key 1."""

    def titles(path):
        return re.findall(">(ours|theirs)<", client.get(path).text)

    client.post("/news/1/", {"action": "read", "database": "eu"})
    subjects = [message.subject for message in mail.outbox]
    return {"mail": subjects, "inbox": titles("/news/"), "unread": titles("/news/?show=unread")}


def main():
    from shop.models import Customer

    call_command("makemigrations", "shop", verbosity=0)
    for alias in ORDERS:
        call_command("migrate", database=alias, verbosity=0, skip_checks=False)
    client = Client()
    client.force_login(Customer.objects.create(address="buyer@example.test"))
    for shop, item in ORDERS.items():
        place_order(shop, item, client)

    seen = {"orders": items()}
    if apps.is_installed("outbox"):
        seen["shipped"] = items(shipped=True)
    if apps.is_installed("notifications"):
        seen |= read_the_inbox(client)
    print(json.dumps(seen))


os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
main()
