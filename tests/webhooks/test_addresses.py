"""The address guard, on pure functions and a stubbed resolver and connect. Nothing is dialled."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

import pytest
from django.core.exceptions import ImproperlyConfigured, ValidationError
from hypothesis import given
from hypothesis import strategies as st

from webhooks import addresses, connections, transport
from webhooks.addresses import is_allowed
from webhooks.destinations import check_url

PUBLIC = "93.184.215.14"


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    names = {"hooks.example": [PUBLIC], "xn--bcher-kva.example": [PUBLIC]}
    real = socket.getaddrinfo

    def look_up(host, port, **options):
        if host in names:
            return [(0, 0, 0, "", (address, 0)) for address in names[host]]
        return real(host, port, flags=socket.AI_NUMERICHOST, **options)

    monkeypatch.setattr(addresses.socket, "getaddrinfo", look_up)
    return names


@pytest.fixture(autouse=True)
def dialled(monkeypatch):
    calls = []

    def connect(address, *args, **kwargs):
        calls.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(connections, "create_connection", connect)
    return calls


@pytest.mark.parametrize(
    "address",
    """
    0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.169.254 172.16.0.1 192.0.0.8 192.168.1.1 224.0.0.1
    240.0.0.1 255.255.255.255 168.63.129.16 :: ::1 ::10.0.0.1 ::ffff:100.64.0.1 64:ff9b::a00:1
    2002:a00:1:: 2001::1 fc00::1 fe80::1 fec0::1 ff0e::1
    """.split(),  # noqa: SIM905
)
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_allowed(ip_address(address), 443)


@pytest.mark.parametrize("address", [PUBLIC, "2606:4700::1111"])
def test_a_public_address_is_allowed(address):
    assert is_allowed(ip_address(address), 443)


@given(st.ip_addresses(v=4))
def test_mapping_an_address_into_ipv6_changes_nothing(address):
    assert is_allowed(IPv6Address(f"::ffff:{address}"), 80) == is_allowed(address, 80)


def test_the_operator_can_allow_a_network_or_one_port_of_it(settings):
    settings.WEBHOOKS_ALLOWED_NETWORKS = ["10.1.0.0/16", " 127.0.0.1/32:9000 "]
    assert is_allowed(IPv4Address("10.1.2.3"), 80)
    assert not is_allowed(IPv4Address("10.2.0.1"), 80)
    assert is_allowed(IPv4Address("127.0.0.1"), 9000)
    assert not is_allowed(IPv4Address("127.0.0.1"), 5432)
    settings.WEBHOOKS_ALLOWED_NETWORKS = ["10.1.0.0/61"]
    with pytest.raises(ImproperlyConfigured, match="WEBHOOKS_ALLOWED_NETWORKS"):
        is_allowed(IPv4Address("10.1.2.3"), 80)


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("hooks.example/path", "must start with https://"),
        ("htps://hooks.example", "must start with https://"),
        ("https://https://hooks.example", "twice"),
        ("https://hooks.example/a b", "space"),
        ("https://hooks.example:99999", "port"),
        ("https:///path", "host name"),
        ("https://hooks.exampel", "could not be resolved"),
        ("http://2130706433/", "not a public address"),
        ("http://[::ffff:10.0.0.1]/", "not a public address"),
        ("http://hooks.example@10.0.0.1/", "not a public address"),
    ],
)
def test_a_mistyped_or_private_url_is_refused_with_its_mistake(typed, complaint):
    with pytest.raises(ValidationError, match=complaint):
        check_url(typed)


def test_a_url_is_tidied_and_its_credentials_are_masked():
    destination = check_url(" HTTPS://me:pw@Bücher.example/in?token=t0p&bare#part\r\n")
    assert destination.url == "https://me:pw@xn--bcher-kva.example/in?token=t0p&bare"
    assert destination.masked == "https://***@xn--bcher-kva.example/in?token=***&***"


@pytest.mark.parametrize("answer", [["10.0.0.1"], [PUBLIC, "10.0.0.1"]])
def test_a_name_that_turns_private_is_refused_before_connecting(dns, dialled, answer):
    url = check_url("http://hooks.example/").url
    dns["hooks.example"] = answer
    assert "not a public address" in transport.post(url, {}, b"").error
    assert dialled == []


def test_the_address_that_was_checked_is_the_one_dialled(dialled):
    transport.post("https://hooks.example/", {}, b"")
    assert dialled == [(PUBLIC, 443)]
