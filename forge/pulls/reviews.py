"""Ask for reviews, give them, and comment on lines."""

from collections.abc import Sequence

from django.db import transaction

from forge import inputs
from forge.accounts.models import User
from forge.accounts.names import mentioned_in
from forge.git import history
from forge.issues.triage import Mode, change_people, publish_changes
from forge.pulls import events
from forge.pulls.lookups import file_diff_of
from forge.pulls.models import PullRequest, Review, ReviewComment
from forge.repos.permissions import require_author_or_writer, require_reader
from outbox.events import Event


@transaction.atomic
def request_reviews(*, actor: User, pull: PullRequest, logins: Sequence[str], mode: Mode) -> None:
    issue = pull.issue
    require_author_or_writer(actor, issue.author_id, issue.repository)
    added, removed = change_people(issue, "reviewers", pull.requested_reviewers, logins, mode)
    if issue.author_id in added:
        raise inputs.invalid("reviewers", "A review cannot be requested from the author.")
    happened: list[Event] = [
        events.ReviewRequestRemoved(issue_id=issue.pk, user_id=pk) for pk in removed
    ]
    happened += [events.ReviewRequested(issue_id=issue.pk, user_id=pk) for pk in added]
    publish_changes(actor, pull.issue, happened)


@transaction.atomic
def submit_review(
    *,
    actor: User,
    pull: PullRequest,
    state: str,
    body: str = "",
    commit_id: str = "",
    has_comments: bool = False,
) -> Review:
    require_reader(actor, pull.issue.repository)
    if state != Review.State.COMMENTED and actor.pk == pull.issue.author_id:
        raise inputs.invalid(
            "event", "You cannot approve, or request changes to, your own pull request."
        )
    needs_words = state != Review.State.APPROVED and not has_comments
    review = Review.objects.create(
        workspace_id=pull.workspace_id,
        pull=pull,
        author=actor,
        state=Review.State(state).value,
        body=inputs.paragraphs("body", body, required=needs_words),
        commit_id=_reviewed_commit(pull, commit_id),
    )
    event = events.PullReviewed(
        issue_id=pull.issue_id, review_id=review.pk, mentioned_ids=mentioned_in(review.body)
    )
    publish_changes(actor, pull.issue, [event])
    pull.requested_reviewers.remove(actor)
    return review


@transaction.atomic
def comment_on_line(
    *,
    actor: User,
    pull: PullRequest,
    body: str,
    path: str,
    line: int,
    side: str = "RIGHT",
    commit_id: str = "",
) -> ReviewComment:
    require_reader(actor, pull.issue.repository)
    body, commit_id = inputs.paragraphs("body", body), _reviewed_commit(pull, commit_id)
    file = file_diff_of(pull, commit_id, path)
    if file is None:
        raise inputs.invalid("path", "That file is not part of the diff.")
    if (hunk := file.hunk_up_to(side, line)) is None:
        raise inputs.invalid("line", "That line is not part of the diff.")
    comment = ReviewComment.objects.create(
        workspace_id=pull.workspace_id,
        pull=pull,
        author=actor,
        body=body,
        commit_id=commit_id,
        path=path,
        side=side,
        line=line,
        diff_hunk=hunk,
    )
    event = events.PullReviewCommented(
        issue_id=pull.issue_id, review_comment_id=comment.pk, mentioned_ids=mentioned_in(body)
    )
    publish_changes(actor, pull.issue, [event])
    return comment


def _reviewed_commit(pull: PullRequest, given: str) -> str:
    """The head that the reviewer saw, which may have moved since."""
    if given in ("", pull.head_sha):
        return pull.head_sha
    if found := history.commit_id(pull.issue.repository.git, given.strip().lower()):
        return found
    raise inputs.invalid("commit_id", "There is no such commit.")
