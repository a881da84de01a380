"""Commits, and how they are related."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from forge.git.names import is_object_id
from forge.git.program import Git, as_text

FORMAT = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%cn%x00%ce%x00%ct%x00%B"
FIELDS = 9
MOST_BYTES = 16 * 1024 * 1024
LONGEST_MESSAGE = 10_000


class Person(NamedTuple):
    name: str
    email: str


class Commit(NamedTuple):
    sha: str
    tree: str
    parents: list[str]
    author: Person
    committer: Person
    time: datetime
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def body(self) -> str:
        return self.message.partition("\n")[2].strip()


def commit_id(git: Git, sha: str) -> str | None:
    """Return the commit that an id, a short id or a tag's id stands for."""
    if not (is_object_id(sha) and git.path.exists()):
        return None
    found = git.run("rev-parse", "--quiet", "--verify", f"{sha}^{{commit}}", accept=(0, 1, 128))
    return found.decode().strip() or None


def log(git: Git, tip: str, *, beyond: str = "", skip: int = 0, count: int) -> list[Commit]:
    """Newest first."""
    return _read(
        git, f"--skip={skip}", f"--max-count={count}", f"{beyond}..{tip}" if beyond else tip
    )


def commits(git: Git, ids: Sequence[str]) -> list[Commit]:
    given = "\n".join(ids).encode()
    return (
        _read(git, "--no-walk=unsorted", "--ignore-missing", "--stdin", stdin=given) if ids else []
    )


def new_commit_ids(git: Git, tip: str, known: Iterable[str], count: int) -> list[str]:
    """Return the newest of those that `known` does not reach, oldest first."""
    given = "\n".join([tip, *(f"^{sha}" for sha in known)]).encode()
    options = ["--topo-order", "--reverse", f"--max-count={count}", "--ignore-missing", "--stdin"]
    return git.run("rev-list", *options, stdin=given).decode().split()


def merge_base(git: Git, first: str, second: str) -> str | None:
    return git.run("merge-base", first, second, accept=(0, 1, 128)).decode().strip() or None


def contains(git: Git, tip: str, sha: str) -> bool:
    return merge_base(git, tip, sha) == sha


def merged_tree(git: Git, base: str, head: str) -> str | None:
    """Return None if they conflict."""
    lines = git.run(
        "merge-tree", "--write-tree", "--name-only", base, head, accept=(0, 1, 128)
    ).split()
    return lines[0].decode() if len(lines) == 1 else None


def write_commit(git: Git, tree: str, parents: Sequence[str], by: Person, message: str) -> str:
    env = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", by.name), ("EMAIL", by.email))
    }
    options = [part for parent in parents for part in ("-p", parent)]
    return git.run("commit-tree", *options, tree, stdin=message.encode(), env=env).decode().strip()


def _read(git: Git, *arguments: str, stdin: bytes = b"") -> list[Commit]:
    output = git.run("log", "-z", FORMAT, *arguments, "--", stdin=stdin, limit=MOST_BYTES)
    values = [as_text(value[:LONGEST_MESSAGE]) for value in output.split(b"\0")]
    found = []
    for start in range(0, len(values) - FIELDS + 1, FIELDS):
        sha, tree, parents, *people, time, message = values[start : start + FIELDS]
        author, committer = Person(*people[:2]), Person(*people[2:])
        found.append(
            Commit(sha, tree, parents.split(), author, committer, _time(time), message.strip())
        )
    return found


def _time(seconds: str) -> datetime:
    with suppress(ValueError, OverflowError, OSError):  # A commit may claim any date.
        return datetime.fromtimestamp(int(seconds), UTC)
    return datetime.fromtimestamp(0, UTC)
