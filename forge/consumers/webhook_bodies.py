"""The fields that each kind of event adds to its webhook's body."""

from typing import Any

from forge.accounts.models import Account
from forge.consumers.subjects import Subjects
from forge.git import history
from forge.git.names import BRANCHES, NO_OBJECT, short_name
from forge.issues.models import Comment, Label
from forge.payloads.accounts import (
    membership_json,
    optional_user_json,
    organization_json,
    user_json,
)
from forge.payloads.code import pushed_commit_json
from forge.payloads.formats import timestamp
from forge.payloads.issues import comment_json, issue_json, label_json
from forge.payloads.pulls import pull_json, review_comment_json, review_json
from forge.payloads.repos import release_json, repository_json
from forge.repos.models import Release, Repository
from outbox.consumers import Envelope

Json = dict[str, Any]


def surroundings(
    owner: Account | None, repository: Repository | None, sender: Account | None
) -> Json:
    """Return the fields that every body has."""
    fields: Json = {"repository": repository_json(repository)} if repository else {}
    if owner and owner.is_organization:
        fields["organization"] = organization_json(owner)
    return fields | {"sender": optional_user_json(sender)}


def changes(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"changes": {field: {"from": value} for field, value in event.payload.old.items()}}


def issue(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"issue": issue_json(subjects.triaged_issue(event))}


def assignee(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"assignee": user_json(subjects.existing_account(event.payload.user_id))}


def comment(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"comment": comment_json(subjects.comment(event))}


def deleted_comment(event: Envelope[Any], subjects: Subjects) -> Json:
    facts = event.payload
    remains = Comment(
        pk=facts.comment_id,
        issue=subjects.issue(event),
        created_at=facts.created_at,
        updated_at=event.created_at,
    )
    author = optional_user_json(subjects.account(facts.author_id))
    return {"comment": {**comment_json(remains), "user": author}}


def label(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"label": label_json(subjects.label(event), subjects.repository(event))}


def deleted_label(event: Envelope[Any], subjects: Subjects) -> Json:
    remains = Label(pk=event.payload.label_id, **event.payload.model_dump(exclude={"label_id"}))
    return {"label": label_json(remains, subjects.repository(event))}


def release(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"release": release_json(subjects.release(event))}


def deleted_release(event: Envelope[Any], subjects: Subjects) -> Json:
    facts = event.payload.model_dump(exclude={"release_id", "author_id"})
    remains = Release(pk=event.payload.release_id, repository=subjects.repository(event), **facts)
    author = optional_user_json(subjects.account(event.payload.author_id))
    return {"release": {**release_json(remains), "author": author}}


def old_name(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"changes": {"repository": {"name": {"from": event.payload.old_name}}}}


def old_owner(event: Envelope[Any], subjects: Subjects) -> Json:
    former = subjects.account(event.payload.old_owner_id)
    if former and former.is_organization:
        return {"changes": {"owner": {"from": {"organization": organization_json(former)}}}}
    return {"changes": {"owner": {"from": {"user": optional_user_json(former)}}}}


def deleted_repository(event: Envelope[Any], subjects: Subjects) -> Json:
    facts = event.payload.model_dump(exclude={"repository_id"})
    owner = subjects.existing_account(event.workspace)
    return {
        "repository": repository_json(
            Repository(event.payload.repository_id, workspace=owner, **facts)
        )
    }


def forkee(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"forkee": repository_json(subjects.fork(event))}


def starred_at(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"starred_at": timestamp(event.created_at)}


def not_starred(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"starred_at": None}


def membership(event: Envelope[Any], subjects: Subjects) -> Json:
    organization, user = map(subjects.existing_account, (event.workspace, event.payload.user_id))
    return {"membership": membership_json(organization, user, event.payload.role)}


def pull(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"pull_request": pull_json(subjects.pull(event))}


def numbered_pull(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"number": subjects.issue(event).number, **pull(event, subjects)}


def reviewed_pull(event: Envelope[Any], subjects: Subjects) -> Json:
    """GitHub sends less of a pull request with a review."""
    fields = pull_json(subjects.pull(event)).items()
    return {"pull_request": {k: v for k, v in fields if k not in ("merged", "merged_by")}}


def reviewer(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"requested_reviewer": user_json(subjects.existing_account(event.payload.user_id))}


def review(event: Envelope[Any], subjects: Subjects) -> Json:
    found = subjects.remark(event)
    return {"review": {**review_json(found), "state": found.state}}


def line_comment(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"comment": review_comment_json(subjects.remark(event))}


def movement(event: Envelope[Any], subjects: Subjects) -> Json:
    return {"before": event.payload.before, "after": event.payload.after}


def push(event: Envelope[Any], subjects: Subjects) -> Json:
    facts, repository = event.payload, subjects.repository(event)
    pushed = history.commits(repository.git, facts.commit_ids)
    tip = pushed[-1:] or history.commits(
        repository.git, [facts.after] if facts.after != NO_OBJECT else []
    )
    return {
        "ref": facts.ref,
        **movement(event, subjects),
        "created": facts.before == NO_OBJECT,
        "deleted": facts.after == NO_OBJECT,
        "forced": facts.forced,
        "commits": [pushed_commit_json(commit, repository) for commit in pushed],
        "head_commit": pushed_commit_json(tip[0], repository) if tip else None,
        "pusher": {"name": str(subjects.account(event.actor_id) or "ghost")},
    }


def ref(event: Envelope[Any], subjects: Subjects) -> Json:
    kind = "branch" if event.payload.ref.startswith(BRANCHES) else "tag"
    return {"ref": short_name(event.payload.ref), "ref_type": kind, "pusher_type": "user"}
