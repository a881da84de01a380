from functools import partial
from typing import Literal

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Schema

from forge.api import routers
from forge.api.responses import Paging, cleared_by_null, no_content, respond, respond_with_page
from forge.errors import NotFound
from forge.issues.services import edit_issue, set_state
from forge.issues.triage import Mode
from forge.payloads import pulls as shapes
from forge.payloads.code import CommitJson, FileJson, commit_json, file_json
from forge.pulls import merging, reviews, services
from forge.pulls.lookups import commits_of, diff_of, find_pull, is_mergeable, pulls_in
from forge.pulls.models import Review, ReviewComment
from forge.request import ForgeRequest, SignedInRequest
from tenancy.transaction import unit_of_work

PULL = "/pulls/{int:number}"
VERDICTS = {
    "APPROVE": Review.State.APPROVED,
    "REQUEST_CHANGES": Review.State.CHANGES_REQUESTED,
    "COMMENT": Review.State.COMMENTED,
}


class PullQuery(Paging):
    state: Literal["open", "closed", "all"] = "open"
    base: str = ""
    head: str = ""


class NewPull(Schema):
    title: str
    head: str
    base: str
    body: str | None = None
    draft: bool = False


class PullChange(Schema):
    title: str | None = None
    body: str | None = None
    state: Literal["open", "closed"] | None = None
    draft: bool | None = None
    base: None = None  # It cannot be changed, and to ignore that would merge into the wrong branch.


class Merge(Schema):
    sha: str = ""
    commit_title: str = ""
    commit_message: str = ""
    merge_method: Literal["merge"] = "merge"


class Reviewers(Schema):
    reviewers: list[str]


class LineComment(Schema):
    body: str
    path: str
    line: int
    side: Literal["LEFT", "RIGHT"] = "RIGHT"


class NewLineComment(LineComment):
    commit_id: str = ""


class NewReview(Schema):
    event: Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]
    body: str = ""
    commit_id: str = ""
    comments: list[LineComment] = Field([], max_length=100)


@routers.repository.get("/pulls", response=list[shapes.PullJson], auth=None)
def list_pulls(request: ForgeRequest, query: Query[PullQuery]) -> HttpResponse:
    owner, _, branch = query.head.rpartition(":")
    state = "" if query.state == "all" else query.state
    wanted = {
        "issue__state": state,
        "base_ref": query.base,
        "head_ref": branch,
        "head_owner__iexact": owner,
    }
    pulls = pulls_in(request.repository).filter(
        **{key: value for key, value in wanted.items() if value}
    )
    pulls = pulls.prefetch_related("issue__labels", "issue__assignees", "requested_reviewers")
    return respond_with_page(request, query, pulls, shapes.pull_json)


@routers.repository.post("/pulls", response={201: shapes.PullJson})
def open_pull(request: SignedInRequest, body: NewPull) -> HttpResponse:
    fields = body.model_dump(exclude_none=True)
    return respond(
        shapes.pull_json(
            services.open_pull(actor=request.user, repository=request.repository, **fields)
        ),
        201,
    )


@routers.repository.get(PULL, response=shapes.PullJson, auth=None)
def get_pull(request: ForgeRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    return respond({**shapes.pull_json(pull), "mergeable": is_mergeable(pull)})


@routers.repository.patch(PULL, response=shapes.PullJson)
def edit_pull(request: SignedInRequest, number: int, body: PullChange) -> HttpResponse:
    actor, pull = request.user, find_pull(request.repository, number)
    edit_issue(actor=actor, issue=pull.issue, title=body.title, body=cleared_by_null(body, "body"))
    if body.state:
        set_state(actor=actor, issue=pull.issue, state=body.state)
    if body.draft is not None:
        services.set_draft(actor=actor, pull=pull, draft=body.draft)
    return respond(shapes.pull_json(pull))


@routers.repository.get(PULL + "/commits", response=list[CommitJson], auth=None)
def list_pulls_commits(request: ForgeRequest, number: int, paging: Query[Paging]) -> HttpResponse:
    commits = commits_of(find_pull(request.repository, number))
    return respond_with_page(
        request, paging, commits, partial(commit_json, repository=request.repository)
    )


@routers.repository.get(PULL + "/files", response=list[FileJson], auth=None)
def list_pulls_files(request: ForgeRequest, number: int, paging: Query[Paging]) -> HttpResponse:
    return respond_with_page(
        request, paging, diff_of(find_pull(request.repository, number)).files, file_json
    )


@routers.repository.get(PULL + "/merge", response={204: None}, auth=None, url_name="merge")
def check_merged(request: ForgeRequest, number: int) -> HttpResponse:
    with unit_of_work(request.account):
        if not find_pull(request.repository, number).issue.merged:
            raise NotFound
    return no_content()


@routers.repository.put(PULL + "/merge", response=dict, url_name="merge")
def merge(request: SignedInRequest, number: int, body: Merge | None = None) -> HttpResponse:
    body = body or Merge()
    sha = merging.merge(
        actor=request.user,
        repository=request.repository,
        number=number,
        sha=body.sha,
        title=body.commit_title,
        message=body.commit_message,
    )
    return respond({"sha": sha, "merged": True, "message": "The pull request was merged."})


@routers.repository.get(PULL + "/requested_reviewers", response=dict, auth=None)
def list_requested_reviewers(request: ForgeRequest, number: int) -> HttpResponse:
    users = shapes.pull_json(find_pull(request.repository, number))["requested_reviewers"]
    return respond({"users": users, "teams": []})


@routers.repository.post(
    PULL + "/requested_reviewers", response={201: shapes.PullJson}, operation_id="request_reviews"
)
@routers.repository.delete(PULL + "/requested_reviewers", response=shapes.PullJson)
def change_reviewers(request: SignedInRequest, number: int, body: Reviewers) -> HttpResponse:
    pull, adding = find_pull(request.repository, number), request.method == "POST"
    mode: Mode = "add" if adding else "remove"
    reviews.request_reviews(actor=request.user, pull=pull, logins=body.reviewers, mode=mode)
    return respond(shapes.pull_json(pull), 201 if adding else 200)


@routers.repository.get(PULL + "/reviews", response=list[shapes.ReviewJson], auth=None)
def list_reviews(request: ForgeRequest, number: int, paging: Query[Paging]) -> HttpResponse:
    found = find_pull(request.repository, number).reviews.select_related("author").order_by("pk")
    return respond_with_page(request, paging, found, shapes.review_json)


@routers.repository.post(PULL + "/reviews", response=shapes.ReviewJson)
def submit_review(request: SignedInRequest, number: int, body: NewReview) -> HttpResponse:
    actor, pull = request.user, find_pull(request.repository, number)
    review = reviews.submit_review(
        actor=actor,
        pull=pull,
        state=VERDICTS[body.event],
        body=body.body,
        commit_id=body.commit_id,
        has_comments=bool(body.comments),
    )
    for comment in body.comments:
        reviews.comment_on_line(
            actor=actor, pull=pull, commit_id=review.commit_id, **comment.model_dump()
        )
    return respond(shapes.review_json(review))


@routers.repository.get(PULL + "/comments", response=list[shapes.ReviewCommentJson], auth=None)
def list_line_comments(request: ForgeRequest, number: int, paging: Query[Paging]) -> HttpResponse:
    found = find_pull(request.repository, number).review_comments.select_related("author")
    return respond_with_page(request, paging, found.order_by("pk"), shapes.review_comment_json)


@routers.repository.post(PULL + "/comments", response={201: shapes.ReviewCommentJson})
def comment_on_line(request: SignedInRequest, number: int, body: NewLineComment) -> HttpResponse:
    pull = find_pull(request.repository, number)
    comment = reviews.comment_on_line(actor=request.user, pull=pull, **body.model_dump())
    return respond(shapes.review_comment_json(comment), 201)


@routers.repository.get(
    "/pulls/comments/{int:line_comment_id}", response=shapes.ReviewCommentJson, auth=None
)
def get_line_comment(request: ForgeRequest, line_comment_id: int) -> HttpResponse:
    here = ReviewComment.objects.filter(pull__issue__repository=request.repository)
    return respond(shapes.review_comment_json(get_object_or_404(here, pk=line_comment_id)))
