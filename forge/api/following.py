"""Stars, and watching."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Schema

from forge.accounts.models import User
from forge.api import routers
from forge.api.responses import Paging, no_content, respond, respond_with_page
from forge.payloads.accounts import UserJson, user_json
from forge.payloads.notifications import SubscriptionJson, subscription_json
from forge.payloads.repos import RepositoryJson, repository_json
from forge.repos.following import Watch, set_star, set_watch, topic_of
from forge.repos.lookups import repositories_everywhere
from forge.request import ForgeRequest, SignedInRequest


class WatchChange(Schema):
    subscribed: bool = True
    ignored: bool = False


@routers.root.get("/user/starred", response=list[RepositoryJson])
def list_starred(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    with repositories_everywhere(request.user) as visible:
        starred = visible.filter(stars__user=request.user)
        return respond_with_page(request, paging, starred, repository_json)


@routers.star.get("", response={204: None})
def check_star(request: SignedInRequest) -> HttpResponse:
    get_object_or_404(request.repository.stars, user=request.user)
    return no_content()


@routers.star.put("", response={204: None}, operation_id="star")
@routers.star.delete("", response={204: None}, operation_id="unstar")
def change_star(request: SignedInRequest) -> HttpResponse:
    set_star(actor=request.user, repository=request.repository, starred=request.method == "PUT")
    return no_content()


@routers.repository.get("/stargazers", response=list[UserJson], auth=None)
def list_stargazers(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    users = User.objects.filter(stars__repository=request.repository).order_by("stars__pk")
    return respond_with_page(request, paging, users, user_json)


@routers.repository.get("/subscribers", response=list[UserJson], auth=None)
def list_watchers(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    watching = topic_of(request.repository).subscriptions().filter(muted=False)
    users = User.objects.filter(pk__in=watching.values("user")).order_by("slug")
    return respond_with_page(request, paging, users, user_json)


@routers.repository.get("/subscription", response=SubscriptionJson)
def get_watch(request: SignedInRequest) -> HttpResponse:
    found = get_object_or_404(topic_of(request.repository).subscriptions(), user=request.user)
    return respond(subscription_json(found, f"/repos/{request.repository}/subscription"))


@routers.repository.put("/subscription", response={200: SubscriptionJson, 204: None})
def change_watch(request: SignedInRequest, body: WatchChange | None = None) -> HttpResponse:
    body = body or WatchChange()
    if not (body.ignored or body.subscribed):
        return stop_watching(request)
    watch: Watch = "ignoring" if body.ignored else "watching"
    set_watch(actor=request.user, repository=request.repository, watch=watch)
    return get_watch(request)


@routers.repository.delete("/subscription", response={204: None})
def stop_watching(request: SignedInRequest) -> HttpResponse:
    set_watch(actor=request.user, repository=request.repository, watch="participating")
    return no_content()
