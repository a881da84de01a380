"""Commit hooks run outside their unit of work, but can ask which one that was."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, update_wrapper
from typing import NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.internals import commit_hooks

Hook = Callable[[], object]


class Origin(NamedTuple):
    database: str
    workspaces: frozenset[str]


hook_origin: ContextVar[Origin | None] = ContextVar("hook_origin", default=None)


def wrap_hooks(connection: BaseDatabaseWrapper, start: int, run: Callable[[Hook], object]) -> None:
    """Have `run` call each hook that has been registered since there were `start`."""
    hooks = commit_hooks(connection)
    hooks[start:] = [(ids, _named(run, hook), robust) for ids, hook, robust in hooks[start:]]


def _named(run: Callable[[Hook], object], hook: Hook) -> Hook:
    """Django logs the name of a robust hook that fails."""
    return update_wrapper(partial(run, hook), hook, updated=())


def run_from(origin: Origin, hook: Hook) -> None:
    token = hook_origin.set(origin)
    try:
        hook()
    finally:
        hook_origin.reset(token)
