from typing import Literal

from django.http import HttpResponse
from ninja import Query, Schema

from forge.api import routers
from forge.api.responses import (
    Moment,
    Paging,
    cleared_by_null,
    no_content,
    respond,
    respond_with_page,
)
from forge.issues import comments, services, triage
from forge.issues.lookups import IssueFilter, comments_on, find_comment, find_issue
from forge.orgs.permissions import members_of
from forge.payloads.accounts import UserJson, user_json
from forge.payloads.issues import CommentJson, IssueJson, comment_json, issue_json
from forge.request import ForgeRequest, SignedInRequest

ISSUES = "/issues"
ISSUE = ISSUES + "/{int:number}"
COMMENT = ISSUES + "/comments/{int:comment_id}"


class IssueQuery(Paging):
    state: Literal["open", "closed", "all"] = "open"
    labels: str = ""
    assignee: str = ""
    creator: str = ""
    since: Moment | None = None
    sort: Literal["created", "updated", "comments"] = "created"
    direction: Literal["asc", "desc"] = "desc"


class CommentQuery(Paging):
    since: Moment | None = None


class NamedLabel(Schema):
    name: str


class IssueFields(Schema):
    body: str | None = None
    labels: list[str | NamedLabel] | None = None
    assignee: str | None = None
    assignees: list[str] | None = None

    def logins(self) -> list[str] | None:
        single = cleared_by_null(self, "assignee")
        if self.assignees is None and single is not None:
            return [single] if single else []
        return self.assignees


class NewIssue(IssueFields):
    title: str


class IssueChange(IssueFields):
    title: str | None = None
    state: Literal["open", "closed"] | None = None


class Assignees(Schema):
    assignees: list[str]


class CommentBody(Schema):
    body: str


def names_of(labels: list[str | NamedLabel]) -> list[str]:
    return [label if isinstance(label, str) else label.name for label in labels]


@routers.repository.get(ISSUES, response=list[IssueJson], auth=None)
def list_issues(request: ForgeRequest, query: Query[IssueQuery]) -> HttpResponse:
    wanted = IssueFilter(**query.model_dump(exclude={"page", "per_page"}))
    return respond_with_page(request, query, wanted.apply(request.repository), issue_json)


@routers.repository.post(ISSUES, response={201: IssueJson})
def open_issue(request: SignedInRequest, body: NewIssue) -> HttpResponse:
    issue = services.open_issue(
        actor=request.user,
        repository=request.repository,
        title=body.title,
        body=body.body or "",
        labels=names_of(body.labels or []),
        assignees=body.logins() or [],
    )
    return respond(issue_json(issue), 201)


@routers.repository.get(ISSUE, response=IssueJson, auth=None)
def get_issue(request: ForgeRequest, number: int) -> HttpResponse:
    return respond(issue_json(find_issue(request.repository, number)))


@routers.repository.patch(ISSUE, response=IssueJson)
def edit_issue(request: SignedInRequest, number: int, body: IssueChange) -> HttpResponse:
    actor, issue = request.user, find_issue(request.repository, number)
    services.edit_issue(
        actor=actor, issue=issue, title=body.title, body=cleared_by_null(body, "body")
    )
    if body.labels is not None:
        triage.set_labels(actor=actor, issue=issue, names=names_of(body.labels))
    if (logins := body.logins()) is not None:
        triage.set_assignees(actor=actor, issue=issue, logins=logins)
    if body.state:
        services.set_state(actor=actor, issue=issue, state=body.state)
    return respond(issue_json(issue))


@routers.repository.get("/assignees", response=list[UserJson])
def list_assignable(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    members = members_of(request.account)
    return respond_with_page(
        request, paging, members if request.is_member else members.none(), user_json
    )


@routers.repository.post(ISSUE + "/assignees", response={201: IssueJson}, operation_id="assign")
@routers.repository.delete(ISSUE + "/assignees", response=IssueJson, operation_id="unassign")
def change_assignees(request: SignedInRequest, number: int, body: Assignees) -> HttpResponse:
    issue, adding = find_issue(request.repository, number), request.method == "POST"
    mode: triage.Mode = "add" if adding else "remove"
    triage.set_assignees(actor=request.user, issue=issue, logins=body.assignees, mode=mode)
    return respond(issue_json(issue), 201 if adding else 200)


@routers.repository.get(ISSUE + "/comments", response=list[CommentJson], auth=None)
def list_comments(request: ForgeRequest, number: int, query: Query[CommentQuery]) -> HttpResponse:
    found = comments_on(find_issue(request.repository, number))
    found = found.filter(updated_at__gte=query.since) if query.since else found
    return respond_with_page(request, query, found, comment_json)


@routers.repository.post(ISSUE + "/comments", response={201: CommentJson})
def add_comment(request: SignedInRequest, number: int, body: CommentBody) -> HttpResponse:
    issue = find_issue(request.repository, number)
    return respond(
        comment_json(comments.add_comment(actor=request.user, issue=issue, body=body.body)), 201
    )


@routers.repository.get(COMMENT, response=CommentJson, auth=None)
def get_comment(request: ForgeRequest, comment_id: int) -> HttpResponse:
    return respond(comment_json(find_comment(request.repository, comment_id)))


@routers.repository.patch(COMMENT, response=CommentJson)
def edit_comment(request: SignedInRequest, comment_id: int, body: CommentBody) -> HttpResponse:
    comment = find_comment(request.repository, comment_id)
    comments.edit_comment(actor=request.user, comment=comment, body=body.body)
    return respond(comment_json(comment))


@routers.repository.delete(COMMENT, response={204: None})
def delete_comment(request: SignedInRequest, comment_id: int) -> HttpResponse:
    comments.delete_comment(
        actor=request.user, comment=find_comment(request.repository, comment_id)
    )
    return no_content()
