"""Account names, which match without regard to case."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from forge.accounts.models import Account, User
from forge.errors import NotFound
from forge.inputs import invalid
from forge.markdown import mentions_in
from forge.rows import unique

LOGIN = re.compile(r"(?=.{1,39}$)[A-Za-z0-9]+(-[A-Za-z0-9]+)*")
MOST_MENTIONS = 50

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
    with unique("login", f"The name {login} is already taken."):
        yield login


def slug_of(typed: str) -> str:
    return typed.strip().removeprefix("@").lower()


def find_account(login: str) -> Account:
    if LOGIN.fullmatch(login) and (account := Account.objects.filter(slug=login.lower()).first()):
        return account
    raise NotFound


def find_user(login: str) -> User:
    slug = slug_of(login)
    if LOGIN.fullmatch(slug) and (user := User.objects.filter(slug=slug).first()):
        return user
    raise NotFound


def named_account(field: str, typed: str) -> Account:
    """Like `find_account`, for a name in a request's body."""
    try:
        return find_account(slug_of(typed))
    except NotFound:
        raise invalid(field, "No account has that name.") from None


def mentioned_in(text: str, *, but_not_in: str = "") -> tuple[int, ...]:
    """Return the ids of the first users whom the Markdown mentions."""
    before = set(mentions_in(but_not_in))
    slugs = [slug for slug in mentions_in(text) if slug not in before]
    ids = dict(User.objects.filter(slug__in=slugs).values_list("slug", "pk")) if slugs else {}
    return tuple(ids[slug] for slug in slugs if slug in ids)[:MOST_MENTIONS]
