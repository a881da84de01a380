"""The status, for a terminal or a script."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from django.core.serializers.json import DjangoJSONEncoder

from outbox._operations.status import Status
from outbox._operations.wording import duration, number

LISTENING = {True: "listening", False: "polling only", None: "starting"}


def as_json(status: Status) -> str:
    return json.dumps(
        {"healthy": status.healthy, **asdict(status)}, cls=DjangoJSONEncoder, indent=2
    )


def as_text(status: Status) -> str:
    return "\n".join(_lines(status))


def _lines(status: Status) -> Iterator[str]:
    yield f"The outbox of {status.database!r} is {'healthy' if status.healthy else 'UNHEALTHY'}."
    yield from (f"  problem: {each.message}" for each in status.problems)
    yield from (f"  warning: {each.message}" for each in status.warnings)

    views = list(status.queues["event"].counts)
    yield ""
    yield " " * 6 + "".join(f"{title.replace('_', ' '):>12}" for title in [*views, "lag"])
    for noun, queue in status.queues.items():
        counts = [number(queue.counts[view], estimated=view in queue.estimated) for view in views]
        yield f"{noun + 's':<6}" + "".join(
            f"{c:>12}" for c in [*counts, duration(queue.lag_seconds)]
        )

    yield from _section("Failures", list(_failures(status)))
    yield from _section("Busiest workspaces", list(_workspaces(status)))
    yield from _section("Workers", list(_workers(status)) or ["none"])


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _failures(status: Status) -> Iterator[str]:
    for each in status.causes:
        example = "".join(c if c.isprintable() else " " for c in each.example[:100])
        counts = f"{each.retrying:,} retrying, {each.set_aside:,} set aside"
        yield f'"{each.cause}" in {each.queue} {each.name} ({counts}), such as: {example}'


def _workspaces(status: Status) -> Iterator[str]:
    for noun, queue in status.queues.items():
        for load in queue.busiest:
            yield f"{load.label}: {noun}s due {load.waiting:,}, recent {load.recent:,}"


def _workers(status: Status) -> Iterator[str]:
    for worker in status.workers:
        heard = duration(worker.silent_seconds)
        condition = LISTENING[worker.listening] if worker.live else "DEAD"
        yield f"{worker.id} on {worker.host}, pid {worker.pid}: {condition}, heard {heard} ago"
