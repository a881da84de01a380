import logging
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import aiohttp
import httpx
import pytest
import requests
from asgiref.sync import async_to_sync, sync_to_async
from django.core.cache import cache
from django.core.cache.backends.locmem import LocMemCache
from django.core.mail import send_mail
from django.core.management import call_command
from django.db import transaction
from django.utils.log import AdminEmailHandler

from tenancy.errors import NetworkInUnitOfWork
from tenancy.transaction import unit_of_work
from tests.support.basics import sql

pytestmark = pytest.mark.usefixtures("commits")


@pytest.fixture
def session():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def test_http_is_refused_on_new_and_on_kept_alive_connections(receiver, session):
    for _ in range(2):
        with unit_of_work("a"), pytest.raises(NetworkInUnitOfWork, match="Enqueue a job"):
            session.post(receiver.url)
        session.post(receiver.url)
    with unit_of_work("a"), pytest.raises(NetworkInUnitOfWork):
        build_opener(ProxyHandler({})).open(receiver.url, b"")
    assert len(receiver.received) == 2


def test_smtp_is_refused_even_when_told_to_fail_silently(smtp):
    with unit_of_work("a"), pytest.raises(NetworkInUnitOfWork):
        send_mail("Hi", "Hello", None, ["to@example.test"], fail_silently=True)
    assert smtp.envelopes == []


def test_a_commit_hook_may_use_the_network(receiver, session):
    with unit_of_work("a"):
        transaction.on_commit(lambda: session.post(receiver.url))
    assert len(receiver.received) == 1


def test_an_error_can_still_be_mailed_to_the_admins(smtp, settings):
    settings.ADMINS = [("Operator", "operator@example.test")]
    logger = logging.Logger("mails the admins")
    logger.addHandler(AdminEmailHandler())
    with unit_of_work("a"):
        logger.error("Something broke")
    assert smtp.recipients == ["operator@example.test"]


def test_httpx_is_refused_on_new_and_on_kept_alive_connections(receiver):
    with httpx.Client(trust_env=False) as client:
        for _ in range(2):
            with unit_of_work("a"), pytest.raises(NetworkInUnitOfWork):
                client.post(receiver.url)
            client.post(receiver.url)
    assert len(receiver.received) == 2


@pytest.mark.parametrize("client_class", [httpx.AsyncClient, aiohttp.ClientSession])
def test_async_clients_are_refused_on_new_and_on_kept_alive_connections(receiver, client_class):
    async def post(client):
        await client.post(receiver.url)

    def post_in_unit_of_work(client):
        with unit_of_work("a"), pytest.raises(NetworkInUnitOfWork):
            async_to_sync(post)(client)

    async def main():
        async with client_class(trust_env=False) as client:
            for _ in range(2):
                await sync_to_async(post_in_unit_of_work)(client)
                await post(client)

    async_to_sync(main)()
    assert len(receiver.received) == 2


def test_a_client_is_guarded_when_it_is_imported_and_never_imported_by_us():
    script = """
import sys
from django.conf import settings
settings.configure(INSTALLED_APPS=["tenancy"])
import django; django.setup()
assert not {"httpx", "aiohttp"} & sys.modules.keys()
import httpx, aiohttp
for method in (httpx.HTTPTransport.handle_request, aiohttp.BaseConnector.connect):
    assert method.__code__.co_filename.endswith("_network_guard.py")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class CacheOverHttp(LocMemCache):
    def __init__(self, location, params):
        super().__init__(location, params)
        self.url = location

    def set(self, *args, **kwargs):
        httpx.post(self.url, trust_env=False)
        super().set(*args, **kwargs)


def test_a_cache_backend_may_use_the_network_but_the_value_that_it_asks_for_may_not(
    receiver, session, settings
):
    backend = {"BACKEND": f"{__name__}.CacheOverHttp", "LOCATION": receiver.url}
    settings.CACHES = {"default": backend}
    with unit_of_work("a"):
        cache.set("key", 1)
        with pytest.raises(NetworkInUnitOfWork):
            cache.get_or_set("other", lambda: session.post(receiver.url))
    assert len(receiver.received) == 1


def test_a_cache_table_that_was_made_after_migrate_works(settings):
    backend = {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "late_cache"}
    settings.CACHES = {"default": backend}
    call_command("createcachetable")
    try:
        with unit_of_work("a"):
            cache.set("key", 1)
            assert cache.get("key") == 1
    finally:
        sql("DROP TABLE late_cache")
