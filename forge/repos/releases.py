import re
from contextlib import AbstractContextManager

from django.db import transaction
from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.accounts.names import mentioned_in
from forge.repos import events
from forge.repos.models import Release, Repository
from forge.repos.permissions import require_writer
from outbox.events import Event, publish, publish_many

# What git refuses in a ref's name.
NOT_IN_A_TAG = re.compile(r"^[-/.]|[/.]$|\.lock(/|$)|/[./]|\.\.|@\{|^@$|[\x00-\x20\x7f~^:?*\[\\]")


@transaction.atomic
def create_release(
    *,
    actor: User,
    repository: Repository,
    tag_name: str,
    name: str = "",
    body: str = "",
    draft: bool = False,
    prerelease: bool = False,
) -> Release:
    require_writer(actor, repository)
    with _claiming(tag_name):
        release = Release.objects.create(
            workspace_id=repository.workspace_id,
            repository=repository,
            author=actor,
            draft=draft,
            prerelease=prerelease,
            published_at=None if draft else timezone.now(),
            **_checked(tag_name=tag_name, name=name, body=body),
        )
    happened = [
        events.ReleaseCreated(release_id=release.pk),
        *([] if draft else [_published(release)]),
    ]
    publish_many(happened, actor=actor, scope=repository)
    return release


@transaction.atomic
def edit_release(
    *,
    actor: User,
    release: Release,
    draft: bool | None = None,
    prerelease: bool | None = None,
    **texts: str | None,
) -> None:
    """`texts` may hold tag_name, name and body."""
    require_writer(actor, release.repository)
    rows.lock(release)
    with _claiming(texts.get("tag_name") or ""):
        old = rows.change(release, draft=draft, prerelease=prerelease, **_checked(**texts))
    is_published_now = old.get("draft") is True
    if "draft" in old:
        release.published_at = timezone.now() if is_published_now else None
        release.save(update_fields=["published_at"])

    happened: list[Event] = []
    if len(old) > is_published_now:
        old_texts = {field: value for field, value in old.items() if field in texts}
        happened.append(events.ReleaseEdited(release_id=release.pk, old=old_texts))
    if is_published_now:
        happened.append(_published(release))
    publish_many(happened, actor=actor, scope=release.repository)


@transaction.atomic
def delete_release(*, actor: User, release: Release) -> None:
    require_writer(actor, release.repository)
    rows.lock(release)
    facts = events.ReleaseDeleted.model_fields.keys() - {"release_id"}
    event = events.ReleaseDeleted(release_id=release.pk, **{f: getattr(release, f) for f in facts})
    release.delete()
    publish(event, actor=actor, scope=release.repository)


def _published(release: Release) -> events.ReleasePublished:
    return events.ReleasePublished(release_id=release.pk, mentioned_ids=mentioned_in(release.body))


def _claiming(tag_name: str) -> AbstractContextManager[None]:
    return rows.unique("tag_name", f"There is already a release for {tag_name.strip()}.")


def _checked(
    *, tag_name: str | None = None, name: str | None = None, body: str | None = None
) -> dict[str, str]:
    fields = {}
    if tag_name is not None:
        fields["tag_name"] = inputs.line("tag_name", tag_name, limit=200)
        if NOT_IN_A_TAG.search(fields["tag_name"]):
            raise inputs.invalid("tag_name", "That is not a valid name for a git tag. Try v1.0.0.")
    if name is not None:
        fields["name"] = inputs.line("name", name, required=False)
    if body is not None:
        fields["body"] = inputs.paragraphs("body", body, required=False)
    return fields
