from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Schema

from forge.api import routers
from forge.api.responses import Paging, cleared_by_null, no_content, respond, respond_with_page
from forge.payloads.repos import ReleaseJson, release_json
from forge.repos import releases
from forge.repos.lookups import releases_in
from forge.repos.models import Release
from forge.request import ForgeRequest, SignedInRequest

RELEASES = "/releases"
RELEASE = RELEASES + "/{int:release_id}"


class ReleaseChange(Schema):
    tag_name: str | None = None
    target_commitish: str | None = None
    name: str | None = None
    body: str | None = None
    draft: bool | None = None
    prerelease: bool | None = None


class NewRelease(ReleaseChange):
    tag_name: str


@routers.repository.get(RELEASES, response=list[ReleaseJson], auth=None)
def list_releases(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    return respond_with_page(request, paging, _visible(request), release_json)


@routers.repository.post(RELEASES, response={201: ReleaseJson})
def create_release(request: SignedInRequest, body: NewRelease) -> HttpResponse:
    fields = body.model_dump(exclude_none=True)
    release = releases.create_release(actor=request.user, repository=request.repository, **fields)
    return respond(release_json(release), 201)


@routers.repository.get(RELEASES + "/latest", response=ReleaseJson, auth=None)
def get_latest_release(request: ForgeRequest) -> HttpResponse:
    return respond(
        release_json(get_object_or_404(_visible(request).filter(draft=False, prerelease=False)[:1]))
    )


@routers.repository.get(RELEASES + "/tags/{path:tag}", response=ReleaseJson, auth=None)
def get_release_by_tag(request: ForgeRequest, tag: str) -> HttpResponse:
    return respond(release_json(get_object_or_404(_visible(request), tag_name=tag)))


@routers.repository.get(RELEASE, response=ReleaseJson, auth=None)
def get_release(request: ForgeRequest, release_id: int) -> HttpResponse:
    return respond(release_json(get_object_or_404(_visible(request), pk=release_id)))


@routers.repository.patch(RELEASE, response=ReleaseJson)
def edit_release(request: SignedInRequest, release_id: int, body: ReleaseChange) -> HttpResponse:
    release = get_object_or_404(_visible(request), pk=release_id)
    releases.edit_release(
        actor=request.user,
        release=release,
        draft=body.draft,
        prerelease=body.prerelease,
        tag_name=body.tag_name,
        target_commitish=body.target_commitish,
        name=cleared_by_null(body, "name"),
        body=cleared_by_null(body, "body"),
    )
    return respond(release_json(release))


@routers.repository.delete(RELEASE, response={204: None})
def delete_release(request: SignedInRequest, release_id: int) -> HttpResponse:
    releases.delete_release(
        actor=request.user, release=get_object_or_404(_visible(request), pk=release_id)
    )
    return no_content()


def _visible(request: ForgeRequest) -> QuerySet[Release]:
    return releases_in(request.repository, is_member=request.is_member)
