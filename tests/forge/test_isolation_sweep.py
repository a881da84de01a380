"""Generated from the registry and the URL map, so that later additions are covered unasked."""

from base64 import b64encode

import pytest
from django.contrib import admin
from django.db import IntegrityError, ProgrammingError
from django.test import Client

from tenancy._registry import rules_of, tenant_tables
from tenancy.errors import NoUnitOfWork
from tenancy.policies import SameWorkspace, TenantPolicy
from tenancy.transaction import unit_of_work
from tests.forge.world import PARAMETER, any_body, fill, populate, routes
from tests.support.api import token_for
from tests.support.basics import everywhere

CANARY = "only-the-rivals-may-see-this"
MODELS = [model for model in tenant_tables().values() if model._meta.app_label != "lab"]
NAMES = {"owner", "username", "uidb64", "token"}  # Public, or secrets that admit their bearer.
WITHIN_A_REPOSITORY = {"number", "label", "tag", "location", "branch"}


@pytest.fixture
def ids(team, rivals, receiver):
    return populate(team, receiver, "ours"), populate(rivals, receiver, CANARY)


def field_of(model):
    return model._meta.get_field(rules_of(model, TenantPolicy)[0].field).attname


def rows_of(team, model):
    keys = [team.org.pk, team.owner.pk, team.member.pk]
    return model.objects.filter(**{f"{field_of(model)}__in": keys})


def test_no_model_lets_one_tenant_read_write_or_point_at_another(team, rivals, ids, subtests):
    for model in MODELS:
        with subtests.test(model=model.__name__):
            ours, theirs = (everywhere(rows_of(each, model)) for each in (team, rivals))
            assert ours, "Add a row of this model to `populate`."
            own_row = model.objects.filter(pk=ours[0].pk)
            their_key = {field_of(model): getattr(theirs[0], field_of(model))}
            as_us = [team.org, team.owner, team.member]

            with pytest.raises(NoUnitOfWork):
                model.objects.exists()
            with unit_of_work(as_us):
                assert set(model.objects.all()) == set(ours)
                assert rows_of(rivals, model).update(**{field_of(model): team.owner.pk}) == 0
                assert rows_of(rivals, model).delete()[0] == 0
            with pytest.raises(ProgrammingError, match="row-level security"), unit_of_work(as_us):
                own_row.update(**their_key)
            for rule in rules_of(model, SameWorkspace):
                link = model._meta.get_field(rule.field)
                their_parent = everywhere(rows_of(rivals, link.related_model))[-1]
                with pytest.raises(IntegrityError, match=rule.name), unit_of_work(as_us):
                    own_row.update(**{link.name: their_parent})


def test_no_url_shows_or_changes_another_tenants_rows(team, rivals, ids, receiver):
    ours, theirs = ids
    client = Client(headers={"Authorization": f"token {token_for(team.owner)}"})
    before = {model: everywhere(rows_of(rivals, model).values()) for model in MODELS}
    body = any_body(receiver, team.owner, team.owner)
    for_git = {"Authorization": f"Basic {b64encode(token_for(team.owner).encode()).decode()}"}
    refusals = 0

    for route in set(routes()) - {"/notifications/unsubscribe/<token>/"}:
        parameters = set(PARAMETER.findall(route))
        foreign_ids = parameters - NAMES - {"repo"}
        # Everything theirs; then their ids under our own account and repository.
        for values in (theirs, theirs | {"owner": ours["owner"], "repo": ours["repo"]}):
            private = foreign_ids or (values is theirs and "repo" in parameters)
            if values is not theirs and foreign_ids <= WITHIN_A_REPOSITORY:
                continue  # Ours has them too.
            for method in ("get", "post", "put", "patch", "delete"):
                client.force_login(team.owner)
                as_json = {"content_type": "application/json"} if route.startswith("/api/") else {}
                data = None if method == "get" else body
                response = getattr(client, method)(
                    fill(route, values),
                    data,
                    **as_json,
                    headers=for_git if ".git/" in route else {},
                )
                assert CANARY.encode() not in response.getvalue(), (method, route)
                if private:
                    assert response.status_code in (404, 405), (method, route)
                    refusals += response.status_code == 404

    assert refusals > 50
    assert {model: everywhere(rows_of(rivals, model).values()) for model in MODELS} == before


def test_the_sweeps_urls_do_reach_those_rows_for_their_own_tenant(rivals, ids):
    client = Client(headers={"Authorization": f"token {token_for(rivals.owner)}"})
    client.force_login(rivals.owner)
    pages = {
        route: client.get(fill(route, ids[1]))
        for route in routes()
        if "<repo>" in route and not route.endswith(("/merge", "/info/refs"))
    }
    assert [route for route, page in pages.items() if page.status_code not in (200, 204, 405)] == []
    assert sum(CANARY.encode() in page.getvalue() for page in pages.values()) >= 8


def test_the_admin_is_closed_to_tenants(team, client):
    client.force_login(team.owner)
    for model, model_admin in admin.site._registry.items():
        for route in routes(
            model_admin.urls, f"/admin/{model._meta.label_lower.replace('.', '/')}/"
        ):
            url = PARAMETER.sub("1", route.replace("^(retry|discard)/$", "retry/"))
            assert client.get(url).url.startswith("/admin/login/"), route
