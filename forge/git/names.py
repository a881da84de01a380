"""Which names of refs and objects are accepted."""

import re

NO_OBJECT = "0" * 40
BRANCHES, TAGS = "refs/heads/", "refs/tags/"
LONGEST_NAME = 200

# What git itself refuses, and a leading hyphen, which clients would take for an option.
_UNFIT = re.compile(r"^[-/.]|[/.]$|\.lock(/|$)|/[./]|\.\.|@\{|^@$|^HEAD$|[ ~^:?*\[\\]")


def is_fit_name(name: str) -> bool:
    return name.isprintable() and 0 < len(name.encode()) <= LONGEST_NAME and not _UNFIT.search(name)


def short_name(ref: str) -> str:
    return ref.split("/", 2)[2]


def is_object_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{7,40}", text))
