from django.http import HttpResponse
from ninja import Query, Router, Schema

from forge.api.responses import Paging, no_content, respond, respond_with_page
from forge.issues import services
from forge.issues.lookups import comments_on, find_comment, find_issue, issues_in
from forge.payloads.issues import CommentJson, IssueJson, comment_json, issue_json
from forge.request import ForgeRequest, SignedInRequest

router = Router(tags=["issues"])

ISSUES = "/repos/{owner}/{repo}/issues"


class NewIssue(Schema):
    title: str
    body: str | None = None


class NewComment(Schema):
    body: str


@router.get(ISSUES, response=list[IssueJson], auth=None)
def list_issues(
    request: ForgeRequest, owner: str, repo: str, paging: Query[Paging]
) -> HttpResponse:
    return respond_with_page(request, paging, issues_in(request.repository), issue_json)


@router.post(ISSUES, response={201: IssueJson})
def open_issue(request: SignedInRequest, owner: str, repo: str, body: NewIssue) -> HttpResponse:
    issue = services.open_issue(
        actor=request.user, repository=request.repository, title=body.title, body=body.body or ""
    )
    return respond(issue_json(issue), 201)


@router.get(ISSUES + "/{int:number}", response=IssueJson, auth=None)
def get_issue(request: ForgeRequest, owner: str, repo: str, number: int) -> HttpResponse:
    return respond(issue_json(find_issue(request.repository, number)))


@router.get(ISSUES + "/{int:number}/comments", response=list[CommentJson], auth=None)
def list_comments(
    request: ForgeRequest, owner: str, repo: str, number: int, paging: Query[Paging]
) -> HttpResponse:
    comments = comments_on(find_issue(request.repository, number))
    return respond_with_page(request, paging, comments, comment_json)


@router.post(ISSUES + "/{int:number}/comments", response={201: CommentJson})
def add_comment(
    request: SignedInRequest, owner: str, repo: str, number: int, body: NewComment
) -> HttpResponse:
    issue = find_issue(request.repository, number)
    comment = services.add_comment(actor=request.user, issue=issue, body=body.body)
    return respond(comment_json(comment), 201)


@router.get(ISSUES + "/comments/{int:comment_id}", response=CommentJson, auth=None)
def get_comment(request: ForgeRequest, owner: str, repo: str, comment_id: int) -> HttpResponse:
    return respond(comment_json(find_comment(request.repository, comment_id)))


@router.delete(ISSUES + "/comments/{int:comment_id}", response={204: None})
def delete_comment(
    request: SignedInRequest, owner: str, repo: str, comment_id: int
) -> HttpResponse:
    services.delete_comment(
        actor=request.user, comment=find_comment(request.repository, comment_id)
    )
    return no_content()
