"""Encryption at rest, under a key derived from SECRET_KEY."""

from base64 import urlsafe_b64encode
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


class Unsealable(Exception):
    pass


def seal(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        raise Unsealable(
            "The endpoint's secrets were encrypted with another SECRET_KEY. "
            "Add that key to SECRET_KEY_FALLBACKS."
        ) from None


def _cipher() -> MultiFernet:
    return _cipher_for(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher_for(*secret_keys: str | bytes) -> MultiFernet:
    derived = (salted_hmac(__name__, "", key, algorithm="sha256").digest() for key in secret_keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])
