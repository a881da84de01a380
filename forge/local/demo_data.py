"""The demo's accounts, repository and hook. They are made once, and remembered under DATA_DIR."""

import json
import os
import secrets
from itertools import count
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from forge.accounts.models import Account, User
from forge.accounts.services import create_user
from forge.local.receiver import Receiver
from forge.orgs.services import create_organization, set_membership
from forge.repos.models import Repository
from forge.repos.services import create_repository
from tenancy.transaction import unit_of_work
from webhooks.destinations import check_url
from webhooks.endpoints import create_endpoint
from webhooks.host import Place
from webhooks.models import Endpoint


class DemoData(NamedTuple):
    owner: User
    password: str
    bot: User
    repository: Repository
    hook: Endpoint


def find_demo_data() -> DemoData | None:
    try:
        saved = json.loads((settings.DATA_DIR / "demo.json").read_text())
        owner, bot = (User.objects.get(login=saved[who]) for who in ("owner", "bot"))
        with unit_of_work(saved["workspace"]):
            repository = Repository.objects.select_related("workspace").get(pk=saved["repository"])
            hook = Endpoint.objects.get(pk=saved["hook"])
    except (FileNotFoundError, User.DoesNotExist, Repository.DoesNotExist, Endpoint.DoesNotExist):
        return None
    return DemoData(owner, saved["password"], bot, repository, hook)


@transaction.atomic
def create_demo_data(receiver: Receiver) -> DemoData:
    destination = check_url(receiver.url)
    password = secrets.token_urlsafe(12)
    owner = create_user(
        login=_free_name("demo"),
        email="demo@localhost",
        password=password,
        staff=not User.objects.exists(),
    )
    bot = create_user(login=_free_name("demo-bot"), email="demo-bot@localhost")
    organization = create_organization(actor=owner, login=_free_name("demo-org"))
    with unit_of_work(organization):
        set_membership(actor=owner, organization=organization, user=bot, role="member")
        repository = create_repository(
            actor=owner, owner=organization, name="hello", description="A place to try things."
        )
        hook, _ = create_endpoint(
            Place(organization, repository), destination, actor=owner, secret=receiver.secret
        )
    saved = {
        "owner": owner.login,
        "password": password,
        "bot": bot.login,
        "workspace": organization.pk,
        "repository": repository.pk,
        "hook": hook.pk,
    }
    with open(settings.DATA_DIR / "demo.json", "w", opener=_for_our_eyes_only) as file:
        json.dump(saved, file)
    return DemoData(owner, password, bot, repository, hook)


def _free_name(name: str) -> str:
    candidates = (f"{name}-{n}" if n > 1 else name for n in count(1))
    return next(each for each in candidates if not Account.objects.filter(slug=each).exists())


def _for_our_eyes_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
