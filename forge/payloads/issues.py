from typing import NotRequired
from urllib.parse import quote

from typing_extensions import TypedDict

from forge.issues.models import Comment, Issue, Label
from forge.payloads.accounts import UserJson, optional_user_json, user_json
from forge.payloads.formats import api_url, site_url, timestamp
from forge.repos.models import Repository


class LabelJson(TypedDict):
    id: int
    name: str
    color: str
    description: str | None
    url: str


class DiscussionJson(TypedDict):
    """What issues and pull requests share."""

    number: int
    title: str
    body: str | None
    state: str
    user: UserJson | None
    labels: list[LabelJson]
    assignee: UserJson | None
    assignees: list[UserJson]
    html_url: str
    comments_url: str
    created_at: str
    updated_at: str
    closed_at: str | None


class IssueJson(DiscussionJson):
    id: int
    comments: int
    url: str
    repository_url: str
    pull_request: NotRequired[dict[str, str]]


class CommentJson(TypedDict):
    id: int
    body: str
    user: UserJson | None
    url: str
    html_url: str
    issue_url: str
    created_at: str
    updated_at: str


def label_json(label: Label, repository: Repository) -> LabelJson:
    return {
        "id": label.pk,
        "name": label.name,
        "color": label.color,
        "description": label.description or None,
        "url": api_url(f"/repos/{repository}/labels/{quote(label.name, safe='')}"),
    }


def discussion_json(issue: Issue) -> DiscussionJson:
    assignees = [user_json(user) for user in sorted(issue.assignees.all(), key=lambda u: u.slug)]
    return {
        "number": issue.number,
        "title": issue.title,
        "body": issue.body or None,
        "state": issue.state,
        "user": optional_user_json(issue.author),
        "labels": [label_json(label, issue.repository) for label in issue.labels.all()],
        "assignee": assignees[0] if assignees else None,
        "assignees": assignees,
        "html_url": site_url(issue.get_absolute_url()),
        "comments_url": api_url(f"/repos/{issue.repository}/issues/{issue.number}/comments"),
        "created_at": timestamp(issue.created_at),
        "updated_at": timestamp(issue.updated_at),
        "closed_at": timestamp(issue.closed_at) if issue.closed_at else None,
    }


def issue_json(issue: Issue) -> IssueJson:
    repository_url = api_url(f"/repos/{issue.repository}")
    fields: IssueJson = {
        **discussion_json(issue),  # type: ignore[typeddict-item]  # Its missing key is optional.
        "id": issue.pk,
        "comments": issue.comment_count,
        "url": f"{repository_url}/issues/{issue.number}",
        "repository_url": repository_url,
    }
    if issue.is_pull:
        url = f"{repository_url}/pulls/{issue.number}"
        fields["pull_request"] = {"url": url, "html_url": fields["html_url"]}
    return fields


def comment_json(comment: Comment) -> CommentJson:
    issues = f"/{comment.issue.repository}/issues"
    return {
        "id": comment.pk,
        "body": comment.body,
        "user": optional_user_json(comment.author),
        "url": api_url(f"/repos{issues}/comments/{comment.pk}"),
        "html_url": site_url(comment.get_absolute_url()),
        "issue_url": api_url(f"/repos{issues}/{comment.issue.number}"),
        "created_at": timestamp(comment.created_at),
        "updated_at": timestamp(comment.updated_at),
    }
