"""What changed between two commits, within limits that keep a page quick."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from forge.git.history import Commit
from forge.git.program import Git, as_text

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
MOST_BYTES = 4 * 1024 * 1024
MOST_FILES = 1000
MOST_LINES = 5000
MOST_LINES_IN_A_FILE = 1500
LONGEST_LINE = 1000
STATUSES = {"A": "added", "D": "removed", "R": "renamed"}


class Line(NamedTuple):
    kind: str  # hunk, added, removed or same
    old: int | None
    new: int | None
    text: str  # With its leading +, - or space.

    @property
    def side(self) -> str:
        """As GitHub names them."""
        return "LEFT" if self.kind == "removed" else "RIGHT"

    @property
    def number(self) -> int | None:
        return self.old if self.kind == "removed" else self.new


@dataclass
class FileDiff:
    path: str
    old_path: str
    status: str
    additions: int = 0
    deletions: int = 0
    binary: bool = False
    hunks: list[bytes] | None = None  # As git prints them. None if they are too large to show.

    @property
    def patch(self) -> str | None:
        return as_text(b"\n".join(self.hunks)) if self.hunks else None

    @cached_property
    def lines(self) -> list[Line] | None:
        return None if self.hunks is None else _lines(b"\n".join(self.hunks))

    def hunk_up_to(self, side: str, number: int) -> str | None:
        """Return the part of the patch that ends at that line, if the diff has it."""
        hunk: list[str] = []
        for line in self.lines or ():
            hunk = [line.text] if line.kind == "hunk" else [*hunk, line.text]
            if (line.old if side == "LEFT" else line.new) == number:
                return "\n".join(hunk)
        return None


@dataclass
class Diff:
    files: list[FileDiff] = field(default_factory=list)
    file_count: int = 0


def diff(git: Git, old: str | None, new: str, paths: Sequence[str] = ()) -> Diff:
    compare = partial(git.run, "diff-tree", "-r", "-M", old or EMPTY_TREE, new)
    with ThreadPoolExecutor(1) as meanwhile:
        counts = meanwhile.submit(compare, "-z", "--raw", "--numstat", "--", *paths)
        output = compare("--patch", "--", *paths, limit=MOST_BYTES)
    changes = _changes(counts.result())
    result, budget = Diff([file for file, _ in changes[:MOST_FILES]], len(changes)), MOST_LINES
    patches = (b"\n" + output).split(b"\ndiff --git ")[
        1 : -1 if len(output) == MOST_BYTES else None
    ]
    position = 0
    for file, patch_count in changes[:MOST_FILES]:
        own, position = patches[position : position + patch_count], position + patch_count
        size = sum(patch.count(b"\n") for patch in own)
        if len(own) == patch_count and size <= min(budget, MOST_LINES_IN_A_FILE):
            parts = (patch.removesuffix(b"\n").partition(b"\n@@ ") for patch in own)
            file.hunks, budget = [b"@@ " + hunks for _, _, hunks in parts if hunks], budget - size
    return result


def of_commit(git: Git, commit: Commit) -> Diff:
    """Against its first parent."""
    return diff(git, next(iter(commit.parents), None), commit.sha)


def file_diff(git: Git, old: str | None, new: str, path: str) -> FileDiff | None:
    """Like finding it in `diff`, without comparing the lines of the other files."""
    listed = _changes(git.run("diff-tree", "-r", "-M", old or EMPTY_TREE, new, "-z", "--raw"))
    for file, _ in listed:
        if file.path == path:
            # A name that is not UTF-8 cannot be handed back to git.
            names = [] if "\ufffd" in file.old_path + path else [file.old_path, path]
            return next((f for f in diff(git, old, new, names).files if f.path == path), None)
    return None


def _changes(output: bytes) -> list[tuple[FileDiff, int]]:
    """Each comes with how many patches git prints for it: two, if a file became a link."""
    fields, changes, counted = iter(output.split(b"\0")[:-1]), [], 0
    for first in fields:
        if first.startswith(b":"):
            letter, old_path = first.split()[-1][:1].decode(), as_text(next(fields))
            path = as_text(next(fields)) if letter == "R" else old_path
            changes.append(
                (FileDiff(path, old_path, STATUSES.get(letter, "modified")), 1 + (letter == "T"))
            )
            continue
        added, removed, name = first.split(b"\t", 2)
        if not name:  # A rename's two names follow.
            next(fields), next(fields)
        file, counted = changes[counted][0], counted + 1
        file.binary = added == b"-"
        file.additions, file.deletions = (0, 0) if file.binary else (int(added), int(removed))
    return changes


def _lines(patch: bytes) -> list[Line]:
    lines: list[Line] = []
    old = new = 0
    for raw in patch.split(b"\n"):
        text = as_text(raw[:LONGEST_LINE]).removesuffix("\r") + (
            "…" if len(raw) > LONGEST_LINE else ""
        )
        if start := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(start[1]), int(start[2])
            lines.append(Line("hunk", None, None, text))
        elif lines and (kind := {"+": "added", "-": "removed", " ": "same"}.get(text[:1])):
            lines.append(
                Line(
                    kind, None if kind == "added" else old, None if kind == "removed" else new, text
                )
            )
            old, new = old + (kind != "added"), new + (kind != "removed")
    return lines
