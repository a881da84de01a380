"""Checks the URL that someone typed, and masks the credentials in it."""

import re
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from django.core.exceptions import ValidationError
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from tenancy.errors import NetworkInUnitOfWork
from tenancy.transaction import in_unit_of_work
from webhooks.addresses import resolve
from webhooks.masking import MASK, SHORTEST

MAX_URL_LENGTH = 2000
LOOK_UP_TIMEOUT = 5.0
QUERY_VALUE = re.compile(r"([^&=]*=)?([^&]+)")
PATH_TOKEN = re.compile(r"(?=[\w-]*[\dA-Z])[\w-]{20,}")


@dataclass(frozen=True, repr=False)
class Destination:
    """A URL that has passed `check_url`."""

    url: str

    @property
    def masked(self) -> str:
        """Hides the login, the query's values, and any part of the path that looks like a token."""
        parts = urlsplit(self.url)
        return parts._replace(
            netloc=re.sub(r".*@", f"{MASK}@", parts.netloc),
            path=PATH_TOKEN.sub(MASK, parts.path),
            query=QUERY_VALUE.sub(rf"\1{MASK}", parts.query),
        ).geturl()

    @property
    def login(self) -> str:
        """The URL's user and password as Basic authentication wants them, if it has either."""
        parts = urlsplit(self.url)
        if not (parts.username or parts.password):
            return ""
        return b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()

    @property
    def credentials(self) -> list[str]:
        """What `masked` hides, but for values so short that they would match ordinary text."""
        parts = urlsplit(self.url)
        hidden = [parts.username, parts.password, *PATH_TOKEN.findall(parts.path)]
        hidden += [value for _, value in QUERY_VALUE.findall(parts.query)]
        hidden.append(self.login)
        forms = {form for text in hidden if text for form in (text, unquote(text))}
        return [form for form in forms if len(form) >= SHORTEST]


def check_url(typed: str) -> Destination:
    """Raise ValidationError on a mistake. It asks DNS, so no unit of work may be open."""
    if in_unit_of_work():
        raise NetworkInUnitOfWork("check_url() asks DNS. Call it before opening the unit of work.")
    typed = typed.strip()
    if mistake := _mistake_in(typed):
        raise ValidationError({"url": mistake})
    try:
        url = parse_url(typed)._replace(fragment=None)
    except LocationParseError:
        raise ValidationError({"url": "The URL's host name or port is not valid."}) from None
    if not url.host or url.port == 0:
        raise ValidationError({"url": "The URL's host name or port is missing."})
    try:
        port = url.port or (443 if url.scheme == "https" else 80)
        resolve(url.host.strip("[]"), port, LOOK_UP_TIMEOUT)
    except OSError as error:
        raise ValidationError({"url": str(error) or f"Looking up {url.host} timed out."}) from None
    return Destination(url.url)


def check_change(typed: str, shown: str) -> Destination | None:
    """Like `check_url`, but None if it is the URL that was shown, sent back unchanged."""
    return None if typed.strip() == shown else check_url(typed)


def _mistake_in(url: str) -> str | None:
    if MASK in url:
        return f"The URL still holds {MASK}. Type it in full."
    if len(url) > MAX_URL_LENGTH:
        return f"The URL is longer than {MAX_URL_LENGTH:,} characters."
    if not re.match(r"https?://", url, re.I):
        return "The URL must start with https:// or http://."
    if re.match(r"https?://https?:?/", url, re.I):
        return "The URL has its https:// twice."
    if not url.isprintable() or re.search(r"[\s\\]", url):
        return "The URL holds a space, a backslash or an invisible character."
    return None
