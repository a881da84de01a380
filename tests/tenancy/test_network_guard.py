import logging
from urllib.request import ProxyHandler, build_opener

import pytest
import requests
from django.core.mail import send_mail
from django.db import transaction
from django.utils.log import AdminEmailHandler

from tenancy.errors import NetworkInUnitOfWork
from tenancy.transaction import unit_of_work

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
