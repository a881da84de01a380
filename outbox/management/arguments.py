"""Options that several of the outbox's commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.core.management import CommandError
from django.db import DEFAULT_DB_ALIAS, connections

from outbox._operations.criteria import Criteria, moment
from outbox._operations.workspace_names import key_for
from outbox._queue import registry


def add_database(parser: ArgumentParser) -> None:
    parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=tuple(connections))


def add_filters(parser: ArgumentParser) -> None:
    add_database(parser)
    parser.add_argument(
        "--type", "--name", dest="name", type=word, help="An event type or job name."
    )
    parser.add_argument("--workspace", type=word)
    parser.add_argument("--since", type=_moment, help="Created since: 90m, 2h, 7d or an ISO time.")
    parser.add_argument("--dry-run", action="store_true", help="Only say how many rows match.")


def criteria_from(options: dict[str, Any], **more: str | None) -> Criteria:
    """A mistyped name would match nothing, which reads as if there were nothing to do."""
    _require_declared("event type or job", options["name"], [*registry.event_types, *registry.jobs])
    _require_declared("consumer", options["consumer"], registry.consumers)
    try:
        workspace = key_for(options["workspace"] or "")
    except ValueError as error:
        raise CommandError(error) from None
    given = {name: value for name, value in {"name": options["name"], **more}.items() if value}
    return Criteria(workspace=workspace, since=options["since"], **given)


def word(typed: str) -> str:
    """A shell variable that is unset must not pass for no filter, which means every row."""
    if not typed.strip():
        raise ArgumentTypeError("It cannot be blank.")
    return typed.strip()


def _require_declared(kind: str, name: str | None, known: Collection[str]) -> None:
    if name and name not in known:
        raise CommandError(
            f"No {kind} is called {name!r}. Choose from: {', '.join(sorted(known))}."
        )


def _moment(typed: str) -> datetime:
    try:
        return moment(typed)
    except ValueError as error:
        raise ArgumentTypeError(error) from None
