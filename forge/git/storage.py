"""A repository's folder, its lock and its refs."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from forge.git.names import BRANCHES, TAGS
from forge.git.program import Git


def create(git: Git, *, copy_of: Git | None = None) -> None:
    """Make the folder if it is missing. A copy shares its objects' files through hard links."""
    if git.path.exists():
        return
    git.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=git.path.parent, prefix=".new-") as scratch:
        new = Git(Path(scratch) / "git")
        if copy_of and copy_of.path.exists():
            new.run("clone", "--bare", "--template=", "--", str(copy_of.path), str(new.path))
        else:
            new.run("init", "--bare", "--template=", "--initial-branch=main")
        try:
            new.path.rename(git.path)
        except OSError:
            if not git.path.exists():  # Otherwise another request was first.
                raise


def destroy(git: Git) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(git.path)


@contextmanager
def locked(git: Git, *, wait: bool = True) -> Iterator[Git]:
    """Raises BlockingIOError if it is taken and `wait` is false."""
    create(git)
    with (git.path / "forge.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield replace(git, lock=file.fileno())


def clear_stale_locks(git: Git) -> None:
    """A git that was killed leaves these, and they would block their refs for ever."""
    for folder in (BRANCHES, TAGS):
        for stale in (git.path / folder).rglob("*.lock"):
            stale.unlink(missing_ok=True)


def read_refs(git: Git) -> dict[str, str]:
    listing = git.run("for-each-ref", "--format=%(refname) %(objectname)", BRANCHES, TAGS)
    return dict(line.decode().split(" ") for line in listing.splitlines())


def tagged_objects(git: Git) -> dict[str, str]:
    """Return what each annotated tag points at, by the tag's own id."""
    listing = git.run("for-each-ref", "--format=%(objectname) %(*objectname)", TAGS).decode()
    return {ids[0]: ids[1] for ids in map(str.split, listing.splitlines()) if len(ids) == 2}


def move_ref(git: Git, ref: str, new: str, old: str = "") -> None:
    """With `old`, only if the ref is still there."""
    git.run("update-ref", "--", ref, new, *([old] if old else []))


def set_default_branch(git: Git, name: str) -> None:
    git.run("symbolic-ref", "HEAD", BRANCHES + name)


def fetch_commit(git: Git, source: Git, sha: str) -> None:
    if source.path != git.path:
        git.run("fetch", "--no-tags", "--no-write-fetch-head", "--", str(source.path), sha)
