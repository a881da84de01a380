"""What the resolver has found out by the time that a view runs."""

from django.http import HttpRequest

from forge.accounts.models import Account, User
from forge.repos.models import Repository


class ForgeRequest(HttpRequest):
    account: Account  # If the URL has <owner>.
    repository: Repository  # If it also has <repo>. The caller may read it.


class SignedInRequest(ForgeRequest):
    user: User
