"""Lets an app say what its jobs are about, on the page of the event that caused them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from outbox.jobs import Job
from outbox.models import OutboxJob


class Link(NamedTuple):
    text: str
    url: str = ""


Describer = Callable[[Sequence[OutboxJob]], Mapping[int, Link]]

_describers: dict[str, Describer] = {}


def describes(job: Job[Any]) -> Callable[[Describer], Describer]:
    """Register a function from rows of this job to a link for each id. It runs with OPERATE."""

    def register(describer: Describer) -> Describer:
        _describers[job.name] = describer
        return describer

    return register


def links_for(jobs: Sequence[OutboxJob]) -> dict[int, Link]:
    by_name = defaultdict(list)
    for job in jobs:
        by_name[job.name].append(job)
    links: dict[int, Link] = {}
    for name in by_name.keys() & _describers.keys():
        links |= _describers[name](by_name[name])
    return links
