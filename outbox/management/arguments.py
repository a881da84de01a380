"""Options that several of the outbox's commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from outbox.criteria import Criteria, moment


def add_database(parser: ArgumentParser) -> None:
    parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=tuple(connections))


def add_filters(parser: ArgumentParser) -> None:
    add_database(parser)
    parser.add_argument(
        "--type",
        "--name",
        dest="name",
        default="",
        type=str.strip,
        help="An event type or job name.",
    )
    parser.add_argument("--workspace", default="", type=str.strip)
    parser.add_argument("--since", type=_moment, help="Created since: 90m, 2h, 7d or an ISO time.")
    parser.add_argument("--dry-run", action="store_true", help="Only say how many rows match.")


def criteria_from(options: dict[str, Any], **more: str) -> Criteria:
    return Criteria(
        name=options["name"], workspace=options["workspace"], since=options["since"], **more
    )


def _moment(typed: str) -> datetime:
    try:
        return moment(typed)
    except ValueError as error:
        raise ArgumentTypeError(error) from None
