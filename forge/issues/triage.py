"""Put labels and assignees on an issue. Each one that comes or goes is an event."""

from collections.abc import Sequence
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.accounts.names import slug_of
from forge.issues import events
from forge.issues.labels import create_label
from forge.issues.models import Issue, Label
from forge.orgs.permissions import members_of
from forge.repos.permissions import require_writer
from outbox.events import Event, publish_many

Mode = Literal["replace", "add", "remove"]

MOST_LABELS = 100
MOST_PEOPLE = 10


@transaction.atomic
def set_labels(*, actor: User, issue: Issue, names: Sequence[str], mode: Mode = "replace") -> None:
    """A label that does not exist is created, as on GitHub."""
    require_writer(actor, issue.repository)
    _require_at_most("labels", len(names), MOST_LABELS)
    rows.lock(issue)
    typed = {
        Label.slug_of(name): name for name in (inputs.line("labels", n, limit=50) for n in names)
    }
    in_lock_order = [] if mode == "remove" else sorted(typed)
    named = {_label(actor, issue, typed[slug]) for slug in in_lock_order}
    current = set(issue.labels.all())
    if mode == "remove":
        named = {label for label in current if label.slug in typed}
    added, removed = _difference(
        "labels", {e.pk for e in current}, {e.pk for e in named}, mode, MOST_LABELS
    )
    issue.labels.add(*added, through_defaults={"workspace_id": issue.workspace_id})
    issue.labels.remove(*removed)
    happened: list[Event] = [
        events.IssueUnlabeled(issue_id=issue.pk, label_id=pk) for pk in removed
    ]
    happened += [events.IssueLabeled(issue_id=issue.pk, label_id=pk) for pk in added]
    publish_changes(actor, issue, happened)


@transaction.atomic
def set_assignees(
    *, actor: User, issue: Issue, logins: Sequence[str], mode: Mode = "replace"
) -> None:
    require_writer(actor, issue.repository)
    added, removed = change_people(issue, "assignees", issue.assignees, logins, mode)
    happened: list[Event] = [
        events.IssueUnassigned(issue_id=issue.pk, user_id=pk) for pk in removed
    ]
    happened += [events.IssueAssigned(issue_id=issue.pk, user_id=pk) for pk in added]
    publish_changes(actor, issue, happened)


def change_people(
    issue: Issue, field: str, people: Any, logins: Sequence[str], mode: Mode
) -> tuple[list[int], list[int]]:
    """Change which members `people`, a related manager, holds. Return who came and who went."""
    _require_at_most(field, len(logins), MOST_PEOPLE)
    rows.lock(issue)
    owner = issue.repository.workspace
    slugs = {slug_of(inputs.line(field, login)) for login in logins}
    current = dict(people.values_list("slug", "pk"))  # Some may have left since.
    known = current | dict(members_of(owner).filter(slug__in=slugs).values_list("slug", "pk"))
    if mode != "remove" and (strangers := slugs - known.keys()):
        raise inputs.invalid(field, f"{min(strangers)} is not a member of {owner}.")
    named = {known[slug] for slug in slugs & known.keys()}
    added, removed = _difference(field, set(current.values()), named, mode, MOST_PEOPLE)
    people.add(*added, through_defaults={"workspace_id": issue.workspace_id})
    people.remove(*removed)
    return added, removed


def _label(actor: User, issue: Issue, name: str) -> Label:
    existing = issue.repository.labels.filter(slug=Label.slug_of(name)).select_for_update(
        no_key=True
    )
    try:
        return existing.first() or create_label(actor=actor, repository=issue.repository, name=name)
    except ValidationError as error:
        if raced := existing.first():
            return raced
        raise inputs.invalid("labels", error.messages[0]) from None


def _difference(
    field: str, current: set[int], named: set[int], mode: Mode, limit: int
) -> tuple[list[int], list[int]]:
    wanted = {"replace": named, "add": current | named, "remove": current - named}[mode]
    _require_at_most(field, len(wanted), limit)
    return sorted(wanted - current), sorted(current - wanted)


def _require_at_most(field: str, count: int, limit: int) -> None:
    if count > limit:
        raise inputs.invalid(field, f"An issue takes at most {limit} {field}.")


def publish_changes(actor: User, issue: Issue, happened: list[Event]) -> None:
    if happened:
        rows.change(issue, updated_at=timezone.now())
        publish_many(happened, actor=actor, scope=issue.repository)
