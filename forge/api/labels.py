from functools import partial

from django.http import HttpResponse
from ninja import Body, Query, Schema

from forge.api import routers
from forge.api.issues import ISSUE, NamedLabel, names_of
from forge.api.responses import Paging, cleared_by_null, no_content, respond, respond_with_page
from forge.issues import labels, triage
from forge.issues.lookups import find_issue, find_label
from forge.issues.models import Issue
from forge.payloads.issues import LabelJson, label_json
from forge.request import ForgeRequest, SignedInRequest

LABEL = "/labels/{path:label}"


class NewLabel(Schema):
    name: str
    color: str = labels.DEFAULT_COLOR
    description: str | None = None


class LabelChange(Schema):
    new_name: str | None = None
    name: str | None = None  # What older clients send in its place.
    color: str | None = None
    description: str | None = None


class LabelList(Schema):
    labels: list[str | NamedLabel]


@routers.repository.get("/labels", response=list[LabelJson], auth=None)
def list_labels(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    as_json = partial(label_json, repository=request.repository)
    return respond_with_page(request, paging, request.repository.labels.all(), as_json)


@routers.repository.post("/labels", response={201: LabelJson})
def create_label(request: SignedInRequest, body: NewLabel) -> HttpResponse:
    fields = body.model_dump(exclude_none=True)
    label = labels.create_label(actor=request.user, repository=request.repository, **fields)
    return respond(label_json(label, request.repository), 201)


@routers.repository.get(LABEL, response=LabelJson, auth=None)
def get_label(request: ForgeRequest, label: str) -> HttpResponse:
    return respond(label_json(find_label(request.repository, label), request.repository))


@routers.repository.patch(LABEL, response=LabelJson)
def edit_label(request: SignedInRequest, label: str, body: LabelChange) -> HttpResponse:
    found = find_label(request.repository, label)
    labels.edit_label(
        actor=request.user,
        label=found,
        name=body.new_name or body.name,
        color=body.color,
        description=cleared_by_null(body, "description"),
    )
    return respond(label_json(found, request.repository))


@routers.repository.delete(LABEL, response={204: None})
def delete_label(request: SignedInRequest, label: str) -> HttpResponse:
    labels.delete_label(actor=request.user, label=find_label(request.repository, label))
    return no_content()


@routers.repository.get(ISSUE + "/labels", response=list[LabelJson], auth=None)
def list_issues_labels(request: ForgeRequest, number: int) -> HttpResponse:
    return _labels_of(find_issue(request.repository, number))


@routers.repository.post(ISSUE + "/labels", response=list[LabelJson], operation_id="add_labels")
@routers.repository.put(ISSUE + "/labels", response=list[LabelJson], operation_id="replace_labels")
def put_labels_on(
    request: SignedInRequest, number: int, body: Body[list[str | NamedLabel] | LabelList]
) -> HttpResponse:
    issue = find_issue(request.repository, number)
    names = names_of(body if isinstance(body, list) else body.labels)
    mode: triage.Mode = "add" if request.method == "POST" else "replace"
    triage.set_labels(actor=request.user, issue=issue, names=names, mode=mode)
    return _labels_of(issue)


@routers.repository.delete(ISSUE + "/labels", response={204: None})
def clear_labels(request: SignedInRequest, number: int) -> HttpResponse:
    triage.set_labels(actor=request.user, issue=find_issue(request.repository, number), names=[])
    return no_content()


@routers.repository.delete(ISSUE + "/labels/{path:label}", response=list[LabelJson])
def take_label_off(request: SignedInRequest, number: int, label: str) -> HttpResponse:
    issue, found = find_issue(request.repository, number), find_label(request.repository, label)
    triage.set_labels(actor=request.user, issue=issue, names=[found.name], mode="remove")
    return _labels_of(issue)


def _labels_of(issue: Issue) -> HttpResponse:
    return respond([label_json(label, issue.repository) for label in issue.labels.all()])
