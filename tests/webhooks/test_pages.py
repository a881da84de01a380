"""The pages in a host that is not the forge, with the library's own layout."""

import pytest
from django.urls import include, path

from tests.factories import UserFactory
from tests.support.basics import everywhere
from tests.support.queue import change_rows, drain
from tests.support.tabs import Tab
from webhooks import views
from webhooks.host import Host, Place
from webhooks.models import Delivery, Endpoint
from webhooks.sealing import unseal

pytestmark = pytest.mark.urls(__name__)
urlpatterns = [path("<team>/hooks/", include("webhooks.urls"))]


class ShopHost(Host):
    def place_for(self, request, team):
        return Place(team) if request.user.get_username() == team else None

    def event_names(self):
        return ["order.paid", "order.refunded"]


@pytest.fixture
def owner(shop, client, settings):
    settings.WEBHOOKS_HOST = f"{__name__}.ShopHost"
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "forge.web"]
    client.force_login(UserFactory(login="a"))
    return client


def form(receiver, **changes):
    return {"url": receiver.url, "events": "Order.*,  order.paid", "concurrency": 4} | changes


def test_the_pages_are_closed_by_default_and_to_other_workspaces(owner, shop, settings):
    theirs = shop.add(workspace="b")
    assert "plain_page.css" in owner.get("/a/hooks/").text
    assert (
        owner.get("/b/hooks/").status_code == owner.get(f"/a/hooks/{theirs.pk}/").status_code == 404
    )
    del settings.WEBHOOKS_HOST
    assert owner.get("/a/hooks/").status_code == 404


def test_the_secret_is_shown_once(owner, shop, receiver):
    created = owner.post("/a/hooks/new/", form(receiver))
    secret, home = unseal(shop.endpoint.sealed_secret), f"/a/hooks/{shop.endpoint.pk}/"
    assert secret in created.text
    assert "no-store" in created["Cache-Control"]
    drain()
    for page in ("", "edit/", "secret/", f"deliveries/{everywhere(Delivery)[0].pk}/"):
        assert secret not in owner.get(home + page).text
    assert shop.endpoint.events == ["order.*", "order.paid"]
    rotated = owner.post(f"{home}secret/", {"overlap": "on"})
    assert secret != unseal(shop.endpoint.sealed_secret) == rotated.context["secret"]


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"url": "example.com/in"}, "must start with https://"),
        ({"events": "order.payed"}, "No event matches order.payed"),
        ({"secret": "whsec_!"}, "must be base64"),
        ({"concurrency": 500}, "less than or equal to 16"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(owner, receiver, wrong, complaint):
    response = owner.post("/a/hooks/new/", form(receiver, **wrong))
    assert (response.status_code, complaint in response.text, everywhere(Endpoint)) == (
        422,
        True,
        [],
    )


def test_editing_keeps_a_masked_url_and_refuses_a_half_edited_one(owner, shop, receiver):
    endpoint = shop.add("/in?token=hunter2")
    edit = f"/a/hooks/{endpoint.pk}/edit/"
    Tab(owner, edit).submit(rate_limit=5)
    assert (unseal(shop.endpoint.sealed_url).endswith("hunter2"), shop.endpoint.rate_limit) == (
        True,
        5,
    )
    assert "Type it in full" in Tab(owner, edit).submit(url=endpoint.url + "&x=1").text


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [({"concurrency": 2}, {"rate_limit": ""}), ({"rate_limit": ""}, {"concurrency": 2})],
)
def test_a_stale_page_saves_only_the_limit_that_was_changed(owner, shop, receiver, mine, theirs):
    edit = f"/a/hooks/{shop.add(rate_limit=5).pk}/edit/"
    stale = Tab(owner, edit)
    Tab(owner, edit).submit(url=f"{receiver.url}/new", events="order.paid", **theirs)
    assert stale.submit(**mine).status_code == 302
    saved = shop.endpoint
    assert (saved.url, saved.events) == (f"{receiver.url}/new", ["order.paid"])
    assert (saved.concurrency, saved.rate_limit) == (2, None)


def test_two_new_tokens_conflict_though_both_are_shown_masked(owner, shop, receiver):
    edit = f"/a/hooks/{shop.add('/in?token=first').pk}/edit/"
    stale, untouched = Tab(owner, edit), Tab(owner, edit)
    Tab(owner, edit).submit(url=f"{receiver.url}/in?token=theirs")
    assert untouched.submit(concurrency=2).status_code == 302
    assert stale.submit(url=f"{receiver.url}/in?token=mine").status_code == 422
    assert ("token=***" in stale.text, "token=theirs" in stale.text) == (True, False)
    stale.submit()
    assert unseal(shop.endpoint.sealed_url).endswith("token=mine")


def test_a_change_made_while_the_url_is_checked_is_a_conflict(owner, shop, receiver, monkeypatch):
    stale, check = Tab(owner, f"/a/hooks/{shop.add().pk}/edit/"), views.check_change
    monkeypatch.setattr(
        views, "check_change", lambda *urls: change_rows(Endpoint, concurrency=9) or check(*urls)
    )
    assert stale.submit(url=f"{receiver.url}/new", concurrency=2).status_code == 422
    assert (shop.endpoint.concurrency, shop.endpoint.url) == (9, f"{receiver.url}/")


def test_saving_the_page_seals_an_unreadable_url_again(owner, shop, receiver):
    edit = f"/a/hooks/{shop.add().pk}/edit/"
    change_rows(Endpoint, sealed_url="lost", unsealable=True)
    Tab(owner, edit).submit()
    assert unseal(shop.endpoint.sealed_url) == f"{receiver.url}/"


def test_disable_enable_recover_ping_and_delete(owner, shop, receiver):
    home = f"/a/hooks/{shop.add().pk}/"
    owner.post(f"{home}switch/", {"active": "false"})
    shop.sell()
    assert "Enable it first" in owner.post(f"{home}ping/", follow=True).text
    assert len(owner.get(f"{home}?state=missed").context["deliveries"]) == 1

    owner.post(f"{home}switch/", {"active": "true"})
    owner.post(f"{home}recover/", {"since": "2020-01-01T00:00"})
    owner.post(f"{home}ping/")
    drain()
    assert (shop.states, len(receiver.received)) == (["delivered"] * 2, 2)

    assert owner.get(f"{home}delete/").status_code == 200
    owner.post(f"{home}delete/")
    assert everywhere(Endpoint) == shop.states == []


def test_the_log_pages_with_a_fixed_number_of_queries(owner, shop, django_assert_max_num_queries):
    home = f"/a/hooks/{shop.add().pk}/"
    shop.sell(35)
    with django_assert_max_num_queries(10):
        first = owner.get(home).context
    second = owner.get(f"{home}?before={first['older']}").context
    assert (len(first["deliveries"]), len(second["deliveries"]), second["older"]) == (30, 5, None)
