"""Folders and files at a commit."""

from typing import NamedTuple
from urllib.parse import quote

from forge.git.program import Git, as_text

MOST_ENTRIES = 1000
LARGEST_SHOWN = 512 * 1024
MOST_LINES = 10_000


class Entry(NamedTuple):
    path: bytes
    kind: str  # tree, blob, or commit for a submodule.
    sha: str
    size: int

    @property
    def name(self) -> str:
        return as_text(self.path.rpartition(b"/")[2])

    @property
    def url_path(self) -> str:
        return quote(self.path)


def entry_at(git: Git, commit: str, path: bytes) -> Entry | None:
    if not path:
        return Entry(b"", "tree", commit, 0)
    if {b"", b".", b".."} & set(path.split(b"/")):
        return None
    return next(
        (entry for entry in _list(git, b"", commit, "--", path) if entry.path == path), None
    )


def entries_in(git: Git, folder: Entry) -> list[Entry]:
    """Folders first."""
    entries = _list(git, folder.path + b"/" if folder.path else b"", folder.sha)
    return sorted(entries, key=lambda entry: (entry.kind == "blob", entry.name.casefold()))


def text_of(git: Git, file: Entry) -> str | None:
    """Return None if it is binary, or too large to show."""
    if file.size > LARGEST_SHOWN:
        return None
    content = git.run("cat-file", "blob", file.sha)
    return None if b"\0" in content or content.count(b"\n") > MOST_LINES else as_text(content)


def _list(git: Git, prefix: bytes, *arguments: str | bytes) -> list[Entry]:
    entries = []
    for record in git.run("ls-tree", "-z", "--long", *arguments, limit=4_000_000).split(b"\0")[:-1]:
        facts, _, name = record.partition(b"\t")
        _, kind, sha, size = facts.decode().split()
        entries.append(Entry(prefix + name, kind, sha, int(size) if size.isdecimal() else 0))
    return entries
