"""A pull request is an issue, and shares the `issue.*` events. These are its own."""

from forge.issues.events import IssueEvent


class PullSynchronized(IssueEvent, type="pull_request.synchronized"):
    """Its head branch was pushed to."""

    before: str
    after: str


class PullReadyForReview(IssueEvent, type="pull_request.ready_for_review"):
    """It is no longer a draft."""


class PullConvertedToDraft(IssueEvent, type="pull_request.converted_to_draft"):
    """It became a draft."""


class ReviewRequested(IssueEvent, type="pull_request.review_requested"):
    """One person was asked to review it."""

    user_id: int


class ReviewRequestRemoved(IssueEvent, type="pull_request.review_request_removed"):
    """One person is no longer asked to review it."""

    user_id: int


class PullReviewed(IssueEvent, type="pull_request.reviewed"):
    """Someone approved it, requested changes, or reviewed it without a verdict."""

    review_id: int
    mentioned_ids: tuple[int, ...] = ()


class PullReviewCommented(IssueEvent, type="pull_request.review_commented"):
    """Someone commented on a line of its diff."""

    review_comment_id: int
    mentioned_ids: tuple[int, ...] = ()


class PullMerged(IssueEvent, type="pull_request.merged"):
    """It was merged, here or by a push to its base. No `issue.closed` comes with it."""
