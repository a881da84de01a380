from typing import ClassVar, Self, TypeVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models
from django.db.models.functions import Lower, Now
from django.urls import reverse

from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, TenantPolicy

A = TypeVar("A", bound="Account")

RESOLVE_TOKEN = Capability("forge.resolve_token")
"""Find the one token whose digest the caller already has."""


class AccountManager(models.Manager[A]):
    def get_by_natural_key(self, username: str | None) -> A:
        return self.get(slug=(username or "").strip().lower())


class Account(models.Model):
    """A user or an organization. Each is a workspace, and the two share one set of names."""

    class Kind(models.TextChoices):
        USER = "User"
        ORGANIZATION = "Organization"

    login = models.CharField("username", max_length=39, unique=True)
    slug = models.GeneratedField(
        expression=Lower("login"), output_field=models.TextField(), db_persist=True, unique=True
    )
    kind = models.TextField(choices=Kind.choices, default=Kind.USER, editable=False)
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    objects: ClassVar[AccountManager[Self]] = AccountManager()

    def __str__(self) -> str:
        return self.login

    def get_absolute_url(self) -> str:
        return reverse("account", args=[self.login])

    @property
    def is_organization(self) -> bool:
        return self.kind == self.Kind.ORGANIZATION


class UserManager(AccountManager["User"], BaseUserManager["User"]):
    def create_superuser(self, login: str, email: str, password: str | None) -> "User":
        from forge.accounts.services import create_user

        return create_user(login=login, email=email, password=password, staff=True)


class User(Account, AbstractBaseUser, PermissionsMixin):
    email = models.EmailField()
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "login"
    REQUIRED_FIELDS = ["email"]


class Token(models.Model):
    """An API token. Only its digest is kept."""

    workspace = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.TextField()
    digest = models.TextField(unique=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="accounts_token_tenant"),
            CapabilityPolicy(
                name="accounts_token_resolve",
                capability=RESOLVE_TOKEN.name,
                commands=["SELECT"],
                match="digest",
            ),
        ]


class Try(models.Model):
    """One recent go at something that is rationed, such as logging in."""

    digest = models.TextField(db_index=True)
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        default_permissions = ()
