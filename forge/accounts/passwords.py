"""Signing up and resetting a password both end in a mailed link, which proves the address."""

from django.db import transaction

from forge.accounts.jobs import send_password_link
from forge.accounts.models import User
from forge.accounts.services import create_user
from forge.accounts.throttling import forget_logins, may_try
from forge.inputs import invalid
from tenancy.transaction import unit_of_work

MAILS = 3  # To one address, in one window.


@transaction.atomic
def sign_up(*, login: str, email: str) -> None:
    """The user stays inactive, and so gets no other mail, until they follow the link."""
    user = create_user(login=login, email=email, active=False)
    if not may_try(f"mail {user.email}", MAILS):
        raise invalid("email", "Too many mails have gone to that address. Wait 15 minutes.")
    _mail_link(user)


@transaction.atomic
def request_reset(*, email: str) -> None:
    """It says nothing either way, so nobody learns who has an account."""
    users = [user for user in User.objects.filter(email__iexact=email) if may_choose_password(user)]
    if users and may_try(f"mail {email}", MAILS):
        for user in users:
            _mail_link(user)


def may_choose_password(user: User) -> bool:
    """One who was deactivated may not. One who has only just signed up may."""
    return user.is_active or not (user.has_usable_password() or user.last_login)


def choose_password(*, user: User, password: str) -> None:
    user.set_password(password)
    user.is_active = True
    user.save(update_fields=["password", "is_active"])
    forget_logins(user.login)


def _mail_link(user: User) -> None:
    with unit_of_work(user):
        send_password_link.enqueue(user_id=user.pk)
