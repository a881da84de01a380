"""One attempt: sign it, post it, and keep secrets out of what comes back."""

from typing import NamedTuple

from webhooks import transport
from webhooks.destinations import MASK, Destination
from webhooks.host import host
from webhooks.models import Delivery
from webhooks.sealing import unseal
from webhooks.signing import signature_headers


class Sent(NamedTuple):
    delivery: Delivery
    headers: dict[str, str]
    reply: transport.Reply


def send(delivery: Delivery) -> Sent:
    """Raises Unsealable, before anything is sent, if the endpoint's secrets cannot be read."""
    endpoint, body = delivery.endpoint, bytes(delivery.message.body)
    url, secrets = unseal(endpoint.sealed_url), [unseal(endpoint.sealed_secret)]
    if endpoint.in_rotation:
        secrets.append(unseal(endpoint.sealed_old_secret))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "forge-outbox",
        **host().extra_headers(delivery, body, secrets[0]),
        **signature_headers(str(delivery.guid), body, secrets),
    }
    login = Destination(url).login
    reply = transport.post(
        url, headers | ({"Authorization": f"Basic {login}"} if login else {}), body
    )
    if url != endpoint.url:
        secrets += Destination(url).credentials
    return Sent(delivery, headers, _without(secrets, reply))


def _without(secrets: list[str], reply: transport.Reply) -> transport.Reply:
    """Error pages and redirects often quote the request."""

    def mask(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, MASK)
        return text

    headers = {name: mask(value) for name, value in reply.headers.items() if name != "set-cookie"}
    return reply._replace(body=mask(reply.body), headers=headers)
