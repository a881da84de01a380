"""Encryption at rest, under a key derived from SECRET_KEY."""

from base64 import urlsafe_b64encode
from functools import cache, lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from tenancy.maintenance import maintenance
from webhooks.models import Endpoint


class Unsealable(Exception):
    pass


def seal(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return _decrypt(_cipher(), sealed)
    except InvalidToken:
        raise Unsealable(
            "The endpoint's secrets were encrypted with another SECRET_KEY. "
            "Add that key to SECRET_KEY_FALLBACKS."
        ) from None


@lru_cache(maxsize=8192)
def _decrypt(cipher: MultiFernet, sealed: str) -> str:
    return cipher.decrypt(sealed).decode()


def _cipher() -> MultiFernet:
    return _cipher_for(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher_for(*secret_keys: str | bytes) -> MultiFernet:
    derived = (salted_hmac(__name__, "", key, algorithm="sha256").digest() for key in secret_keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])


def reseal_endpoints(using: str) -> list[int]:
    """Encrypt everything with the current key, and return the endpoints that no key opens."""
    fields, unreadable = ["sealed_url", "sealed_secret", "sealed_old_secret"], []
    with maintenance("encrypt the webhooks' secrets with the current key", using=using):
        for endpoint in Endpoint.objects.using(using).select_for_update(no_key=True).order_by("pk"):
            try:
                for field in fields:
                    if sealed := getattr(endpoint, field):
                        setattr(endpoint, field, seal(unseal(sealed)))
            except Unsealable:
                unreadable.append(endpoint.pk)
            endpoint.save(update_fields=fields)
    return unreadable
