from contextlib import AbstractContextManager

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from forge import inputs, rows
from forge.accounts.models import User
from forge.accounts.names import mentioned_in
from forge.errors import NotFound
from forge.git.names import TAGS, is_fit_name
from forge.repos import events
from forge.repos.jobs import create_tag
from forge.repos.lookups import find_commit
from forge.repos.models import Release, Repository
from forge.repos.permissions import require_writer
from outbox.events import Event, publish, publish_many


@transaction.atomic
def create_release(
    *,
    actor: User,
    repository: Repository,
    tag_name: str,
    target_commitish: str = "",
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
            **_checked(tag_name=tag_name, target_commitish=target_commitish, name=name, body=body),
        )
    _ensure_tag(actor, release)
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
    """`texts` may hold tag_name, target_commitish, name and body."""
    require_writer(actor, release.repository)
    rows.lock(release)
    with _claiming(texts.get("tag_name") or ""):
        old = rows.change(release, draft=draft, prerelease=prerelease, **_checked(**texts))
    if old.keys() & {"draft", "tag_name"}:
        _ensure_tag(actor, release)
    is_published_now = old.get("draft") is True
    if "draft" in old:
        release.published_at = timezone.now() if is_published_now else None
        release.save(update_fields=["published_at"])

    happened: list[Event] = []
    if len(old) > is_published_now:
        old_texts = {field: value for field, value in old.items() if field in ("name", "body")}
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


def _ensure_tag(actor: User, release: Release) -> None:
    repository = release.repository
    if release.draft or repository.refs.filter(name=TAGS + release.tag_name).exists():
        return
    ref = TAGS + release.tag_name
    folders = [ref[:end] for end, letter in enumerate(ref) if letter == "/"]
    if clash := repository.refs.filter(Q(name__in=folders) | Q(name__startswith=f"{ref}/")).first():
        raise inputs.invalid("tag_name", f"Git cannot keep that tag beside the tag {clash}.")
    target = release.target_commitish or repository.default_branch
    try:
        sha = find_commit(repository, target)
    except NotFound:
        raise inputs.invalid(
            "target_commitish", f"There is no {target} to tag. Push it first."
        ) from None
    create_tag.enqueue(
        repository_id=repository.pk, actor_id=actor.pk, name=release.tag_name, sha=sha
    )


def _published(release: Release) -> events.ReleasePublished:
    return events.ReleasePublished(release_id=release.pk, mentioned_ids=mentioned_in(release.body))


def _claiming(tag_name: str) -> AbstractContextManager[None]:
    return rows.unique("tag_name", f"There is already a release for {tag_name.strip()}.")


def _checked(
    *,
    tag_name: str | None = None,
    target_commitish: str | None = None,
    name: str | None = None,
    body: str | None = None,
) -> dict[str, str]:
    fields = {}
    if tag_name is not None:
        fields["tag_name"] = inputs.line("tag_name", tag_name, limit=200)
        if not is_fit_name(fields["tag_name"]):
            raise inputs.invalid("tag_name", "That is not a valid name for a git tag. Try v1.0.0.")
    if target_commitish is not None:
        fields["target_commitish"] = inputs.line(
            "target_commitish", target_commitish, required=False
        )
    if name is not None:
        fields["name"] = inputs.line("name", name, required=False)
    if body is not None:
        fields["body"] = inputs.paragraphs("body", body, required=False)
    return fields
