from typing_extensions import TypedDict

from forge.payloads.accounts import UserJson, optional_user_json, user_json
from forge.payloads.formats import api_url, site_url, timestamp
from forge.payloads.issues import DiscussionJson, discussion_json
from forge.pulls.models import PullRequest, Review, ReviewComment


class BranchJson(TypedDict):
    label: str
    ref: str
    sha: str


class PullJson(DiscussionJson):
    id: int
    url: str
    issue_url: str
    draft: bool
    merged: bool
    merged_at: str | None
    merged_by: UserJson | None
    merge_commit_sha: str | None
    head: BranchJson
    base: BranchJson
    requested_reviewers: list[UserJson]


class RemarkJson(TypedDict):
    id: int
    user: UserJson | None
    body: str
    commit_id: str
    html_url: str
    pull_request_url: str


class ReviewJson(RemarkJson):
    state: str
    submitted_at: str


class ReviewCommentJson(RemarkJson):
    url: str
    path: str
    line: int
    side: str
    diff_hunk: str
    created_at: str


def pull_json(pull: PullRequest) -> PullJson:
    issue = pull.issue
    base_label = f"{issue.repository.workspace}:{pull.base_ref}"
    return {
        **discussion_json(issue),
        "id": pull.pk,
        "url": _url(pull),
        "issue_url": api_url(f"/repos/{issue.repository}/issues/{issue.number}"),
        "draft": pull.draft,
        "merged": issue.merged,
        "merged_at": timestamp(issue.closed_at) if issue.merged and issue.closed_at else None,
        "merged_by": optional_user_json(pull.merged_by),
        "merge_commit_sha": pull.merge_commit_sha if issue.merged else None,
        "head": {"label": pull.head_label, "ref": pull.head_ref, "sha": pull.head_sha},
        "base": {"label": base_label, "ref": pull.base_ref, "sha": pull.base_sha},
        "requested_reviewers": [user_json(user) for user in pull.requested_reviewers.all()],
    }


def review_json(review: Review) -> ReviewJson:
    """The REST API has the state in upper case. Webhooks lower it."""
    return {
        **_remark(review),
        "state": review.state.upper(),
        "submitted_at": timestamp(review.created_at),
    }


def review_comment_json(comment: ReviewComment) -> ReviewCommentJson:
    return {
        **_remark(comment),
        "url": api_url(f"/repos/{comment.pull.issue.repository}/pulls/comments/{comment.pk}"),
        "path": comment.path,
        "line": comment.line,
        "side": comment.side,
        "diff_hunk": comment.diff_hunk,
        "created_at": timestamp(comment.created_at),
    }


def _remark(remark: Review | ReviewComment) -> RemarkJson:
    return {
        "id": remark.pk,
        "user": optional_user_json(remark.author),
        "body": remark.body,
        "commit_id": remark.commit_id,
        "html_url": site_url(remark.get_absolute_url()),
        "pull_request_url": _url(remark.pull),
    }


def _url(pull: PullRequest) -> str:
    return api_url(f"/repos/{pull.issue.repository}/pulls/{pull.issue.number}")
