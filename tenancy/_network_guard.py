"""Refuse HTTP and SMTP calls inside a unit of work."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from inspect import iscoroutinefunction
from traceback import walk_stack
from types import FrameType, ModuleType
from typing import Any

from django.core.cache.backends.base import BaseCache

from tenancy._database.blocks import entered_blocks
from tenancy.errors import NetworkInUnitOfWork

# The standard library announces these, for `requests`, `urllib` and `send_mail` among others.
AUDIT_EVENTS = frozenset(
    {"http.client.connect", "http.client.send", "smtplib.connect", "smtplib.send"}
)
# Clients that announce nothing, and the public methods that each of their requests goes through.
CLIENTS = {
    "aiohttp": ["BaseConnector.connect"],
    "httpx": ["HTTPTransport.handle_request", "AsyncHTTPTransport.handle_async_request"],
}


def install() -> None:
    sys.addaudithook(_audit)
    sys.meta_path.insert(0, _GuardOnImport())
    for name in CLIENTS.keys() & sys.modules.keys():
        _guard_client(sys.modules[name])


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in AUDIT_EVENTS:
        _refuse_in_unit_of_work()


def _refuse_in_unit_of_work() -> None:
    if entered_blocks() and not any(_is_exempt(frame) for frame, _ in walk_stack(None)):
        raise NetworkInUnitOfWork(
            "No HTTP or SMTP call may be made inside a unit of work: it would hold locks while it "
            "waits, and a rollback cannot take it back. Enqueue a job (outbox.jobs.job) instead."
        )


def _is_exempt(frame: FrameType) -> bool:
    """Log handlers and cache backends may be called from anywhere, so they may not be refused."""
    if frame.f_globals.get("__name__") == "logging":
        return True
    code = frame.f_code
    # `get_or_set` also calls the application's own function.
    if code.co_varnames[:1] != ("self",) or code.co_name.endswith("get_or_set"):
        return False
    return issubclass(type(frame.f_locals.get("self")), BaseCache)


def _guard_client(module: ModuleType) -> None:
    for path in CLIENTS[module.__name__]:
        class_name, name = path.split(".")
        owner = getattr(module, class_name, None)
        if method := getattr(owner, name, None):
            setattr(owner, name, _guarded(method))


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        _refuse_in_unit_of_work()
        return method(*args, **kwargs)

    async def call_asynchronously(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return wraps(method)(call_asynchronously if iscoroutinefunction(method) else call)


class _GuardOnImport(MetaPathFinder):
    """Guards a client when the application imports it, so that we never have to."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in CLIENTS:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _GuardingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _GuardingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _guard_client(module)
