"""A repository's labels."""

import re
from contextlib import AbstractContextManager

from django.db import transaction

from forge import inputs, rows
from forge.accounts.models import User
from forge.issues.events import LabelCreated, LabelDeleted, LabelEdited
from forge.issues.models import Label
from forge.repos.models import Repository
from forge.repos.permissions import require_writer
from outbox.events import publish

DEFAULT_COLOR = "8b949e"


@transaction.atomic
def create_label(
    *,
    actor: User,
    repository: Repository,
    name: str,
    color: str = DEFAULT_COLOR,
    description: str = "",
) -> Label:
    require_writer(actor, repository)
    fields = _checked(name=name, color=color, description=description)
    with _claiming(name):
        label = Label.objects.create(
            workspace_id=repository.workspace_id, repository=repository, **fields
        )
    publish(LabelCreated(label_id=label.pk), actor=actor, scope=repository)
    return label


@transaction.atomic
def edit_label(*, actor: User, label: Label, **changes: str | None) -> None:
    """`changes` may hold name, color and description."""
    require_writer(actor, label.repository)
    rows.lock(label)
    with _claiming(changes.get("name") or ""):
        old = rows.change(label, **_checked(**changes))
    old.pop("slug", None)
    if old:
        publish(LabelEdited(label_id=label.pk, old=old), actor=actor, scope=label.repository)


@transaction.atomic
def delete_label(*, actor: User, label: Label) -> None:
    require_writer(actor, label.repository)
    rows.lock(label)
    event = LabelDeleted(
        label_id=label.pk, name=label.name, color=label.color, description=label.description
    )
    label.delete()
    publish(event, actor=actor, scope=label.repository)


def _claiming(name: str) -> AbstractContextManager[None]:
    return rows.unique("name", f"There is already a label called {name.strip()}.")


def _checked(
    *, name: str | None = None, color: str | None = None, description: str | None = None
) -> dict[str, str]:
    fields = {}
    if name is not None:
        fields["name"], fields["slug"] = inputs.line("name", name, limit=50), Label.slug_of(name)
        if "," in name or not fields["name"].strip("./"):
            raise inputs.invalid(
                "name", "A label's name cannot hold a comma, or only dots and slashes."
            )
    if color is not None:
        fields["color"] = color.strip().removeprefix("#").lower()
        if not re.fullmatch(r"[0-9a-f]{6}", fields["color"]):
            raise inputs.invalid("color", "A color is six hexadecimal digits, such as d73a4a.")
    if description is not None:
        fields["description"] = inputs.line("description", description, limit=100, required=False)
    return fields
