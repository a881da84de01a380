import hashlib
import secrets

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from forge import inputs
from forge.accounts.models import RESOLVE_TOKEN, Token, User
from forge.accounts.names import claiming_name
from forge.errors import NotFound
from tenancy.transaction import unit_of_work


def create_user(
    *, login: str, email: str, password: str | None = None, staff: bool = False, active: bool = True
) -> User:
    email = inputs.line("email", email, limit=254)
    try:
        validate_email(email)
    except ValidationError:
        raise inputs.invalid("email", f"{email} is not an email address.") from None
    hashed = make_password(password)
    with claiming_name(login) as name:
        return User.objects.create(
            login=name,
            email=email,
            password=hashed,
            is_active=active,
            is_staff=staff,
            is_superuser=staff,
        )


@transaction.atomic
def create_user_with_token(*, login: str, email: str, staff: bool) -> tuple[User, str, str]:
    """Return the user, a generated password and an API token."""
    password = secrets.token_urlsafe(15)
    user = create_user(login=login, email=email, password=password, staff=staff)
    with unit_of_work(user):
        return user, password, create_token(user=user, name="Created with the account")


def create_token(*, user: User, name: str) -> str:
    """Return the new token, which cannot be read back."""
    token = f"forge_{secrets.token_hex(24)}"
    Token.objects.create(workspace=user, name=inputs.line("name", name), digest=_digest(token))
    return token


def revoke_token(*, user: User, token_id: int) -> None:
    deleted, _ = Token.objects.filter(workspace=user, pk=token_id).delete()
    if not deleted:
        raise NotFound


def user_for_token(token: str) -> User | None:
    digest = _digest(token)
    with RESOLVE_TOKEN(digest):
        return User.objects.filter(tokens__digest=digest, is_active=True).first()


def _digest(token: str) -> str:
    """A token has 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()
