"""The third consumer: has pull requests follow their branches."""

from collections.abc import Sequence
from typing import Any

from forge.git.names import BRANCHES, NO_OBJECT, short_name
from forge.issues.events import IssueReopened
from forge.pulls.jobs import follow_base, follow_head
from forge.pulls.models import PullRequest
from forge.repos.events import Pushed
from outbox.consumers import Envelope, batch_consumer
from outbox.jobs import enqueue_many


@batch_consumer(Pushed, IssueReopened, name="forge.branches")
def follow_branches(events: Sequence[Envelope[Any]]) -> None:
    reopened = [
        event.payload.issue_id for event in events if isinstance(event.payload, IssueReopened)
    ]
    pulls = PullRequest.objects.in_bulk(reopened, field_name="issue_id")
    jobs = []
    for event in events:
        push, head = event.payload, follow_head.using(cause=event)
        if isinstance(push, IssueReopened):
            if (pull := pulls.get(push.issue_id)) and pull.head_repository_id:
                jobs.append(
                    head.prepare(
                        repository_id=pull.head_repository_id,
                        branch=pull.head_ref,
                        actor_id=event.actor_id,
                    )
                )
        elif push.ref.startswith(BRANCHES) and push.after != NO_OBJECT:
            facts = {
                "repository_id": push.repository_id,
                "branch": short_name(push.ref),
                "actor_id": event.actor_id,
            }
            jobs.append(head.prepare(**facts))
            if push.before != NO_OBJECT:
                jobs.append(
                    follow_base.using(cause=event).prepare(
                        **facts, before=push.before, after=push.after
                    )
                )
    enqueue_many(jobs)
