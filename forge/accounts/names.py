"""Account names, which match without regard to case."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction

from forge.accounts.models import Account, User
from forge.errors import NotFound
from forge.inputs import invalid

LOGIN = re.compile(r"(?=.{1,39}$)[A-Za-z0-9]+(-[A-Za-z0-9]+)*")

# The first segment of a URL that is not an account's.
RESERVED = {
    *("admin", "api", "ghost", "login", "logout", "metrics", "new", "notifications"),
    *("organizations", "password", "settings", "signup", "static"),
}


@contextmanager
def claiming_name(typed: str) -> Iterator[str]:
    """Give the block a valid name for the account that it creates, and report one that is taken."""
    login = typed.strip()
    if not LOGIN.fullmatch(login):
        raise invalid("login", "A name is 1 to 39 letters (a-z), digits and single inner hyphens.")
    if login.lower() in RESERVED:
        raise invalid("login", f"The name {login} is reserved.")
    try:
        with transaction.atomic():
            yield login
    except IntegrityError:
        raise invalid("login", f"The name {login} is already taken.", "already_exists") from None


def find_account(login: str) -> Account:
    if LOGIN.fullmatch(login) and (account := Account.objects.filter(slug=login.lower()).first()):
        return account
    raise NotFound


def find_user(login: str) -> User:
    login = login.strip().removeprefix("@")
    if LOGIN.fullmatch(login) and (user := User.objects.filter(slug=login.lower()).first()):
        return user
    raise NotFound
