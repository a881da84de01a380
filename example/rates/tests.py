from unittest.mock import patch

import requests
from django.conf import settings
from django.core import mail
from django.test import TestCase

from outbox.testing import drain, enqueued, published, skip_backoff
from rates.events import BookingReported, RateChanged
from rates.jobs import sync_rates
from rates.management.commands.demo import open_hotel
from rates.models import ROUTE, ChannelChange, Property, Room, User
from rates.services import change_rate
from rates.stand_in import stand_in
from tenancy.errors import NoUnitOfWork
from tenancy.transaction import unit_of_work


class Hotel(TestCase):
    def setUp(self):
        self.channel, self.customer = self.enterContext(stand_in()), self.enterContext(stand_in())
        allowed = [self.customer.network]
        self.enterContext(
            self.settings(CHANNEL_URL=self.channel.url, WEBHOOKS_ALLOWED_NETWORKS=allowed)
        )
        self.room = open_hotel(self.customer.url)


class RateTests(Hotel):
    def test_a_burst_of_changes_is_one_call(self):
        for rate in (100, 200, 300):
            change_rate(self.room, rate)
        self.assertEqual([event.rate for event in published(RateChanged)], [100, 200, 300])
        skip_backoff()
        drain(twice=True)
        self.assertEqual(self.channel.bodies, [{"Double": 300}])

    def test_a_rollback_leaves_nothing(self):
        with self.assertRaises(ZeroDivisionError), unit_of_work(self.room.workspace_id):
            change_rate(self.room, 100)
            raise ZeroDivisionError
        self.assertEqual((published(RateChanged), enqueued(sync_rates)), ([], []))
        with unit_of_work(self.room.workspace_id):
            self.assertEqual((Room.objects.get().rate, ChannelChange.objects.count()), (9000, 0))

    def test_a_change_outlasts_an_outage_of_the_channel(self):
        change_rate(self.room, 100)
        for self.channel.status in (503, 200, 200):
            skip_backoff()
            drain(allow_failures=True)
        self.assertEqual(self.channel.bodies, [{"Double": 100}] * 2)

    def test_a_change_made_during_the_call_is_sent_next(self):
        def change_and_post(*args, json, post=requests.post, **kwargs):
            if json == {"Double": 100}:
                change_rate(self.room, 200)
            return post(*args, json=json, **kwargs)

        change_rate(self.room, 100)
        with patch("requests.post", change_and_post):
            for _ in range(2):
                skip_backoff()
                drain()
        self.assertEqual(self.channel.bodies, [{"Double": 100}, {"Double": 200}])

    def test_only_this_workspaces_customers_hear(self):
        change_rate(open_hotel(self.customer.url), 100)
        drain()
        heard = [body["rate"] for body in self.customer.bodies if "rate" in body]
        self.assertEqual(heard, [100])


class BookingTests(Hotel):
    def book(self, secret=settings.CHANNEL_SECRET, **fields):
        body = {"channel_id": self.room.property.channel_id, "reference": "B-7", "guest": "Guest"}
        headers = {"X-Secret": secret}
        return self.client.post(
            "/channel/bookings", body | fields, "application/json", headers=headers
        ).status_code

    def test_a_booking_finds_its_workspace_and_tells_its_staff_once(self):
        self.assertEqual([self.book(), self.book()], [204, 204])
        self.assertEqual(len(published(BookingReported, workspace=self.room.workspace_id)), 1)
        drain()
        self.assertEqual([each.to for each in mail.outbox], [["manager@example.com"]])
        self.client.force_login(User.objects.get())
        self.assertContains(self.client.get("/notifications/"), "Booking B-7 at The Pier")

    def test_bad_bookings_are_refused(self):
        answers = [self.book("guess"), self.book(channel_id="other"), self.book(guest="\0")]
        self.assertEqual((answers, published(BookingReported)), ([401, 404, 400], []))

    def test_routing_sees_one_property_and_nothing_else(self):
        open_hotel(self.customer.url)
        with ROUTE(self.room.property.channel_id):
            self.assertEqual(list(Property.objects.all()), [self.room.property])
            self.assertRaises(NoUnitOfWork, Room.objects.count)


class WebhookPageTests(Hotel):
    def test_only_members_manage_a_workspaces_webhooks(self):
        url = f"/{self.room.workspace_id}/webhooks/"
        self.assertEqual(self.client.get(url).status_code, 404)
        self.client.force_login(User.objects.get())
        self.assertContains(self.client.get(url), self.customer.url)
        self.client.force_login(User.objects.create(username="outsider"))
        self.assertEqual(self.client.get(url).status_code, 404)
