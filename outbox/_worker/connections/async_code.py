"""A thread for the queries of a consumer or a job that calls `asyncio.run()`.

Django's async ORM goes through `sync_to_async`, which by default has one thread for the whole
process. Every tenant would wait for that thread, and share its connection.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

from asgiref.sync import SyncToAsync, ThreadSensitiveContext

from outbox._worker.timeouts import Timed

Lend = Callable[[], AbstractContextManager[Timed]]


@contextmanager
def own_thread_for_async_code(caller: Timed, lend: Lend) -> Iterator[None]:
    """The thread starts only if it is needed. It gets its connections from `lend`."""
    context, thread = ThreadSensitiveContext(), _BorrowingThread(caller, lend)
    SyncToAsync.context_to_thread_executor[context] = thread
    token = SyncToAsync.thread_sensitive_context.set(context)
    try:
        yield
    finally:
        SyncToAsync.thread_sensitive_context.reset(token)
        thread.close()


class _BorrowingThread(ThreadPoolExecutor):
    def __init__(self, caller: Timed, lend: Lend) -> None:
        super().__init__(max_workers=1)
        self._caller, self._lend = caller, lend
        self._has_started = False
        self._loan: Timed | None = None
        self._until_closed = ExitStack()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._has_started = True
        return super().submit(self._run, partial(function, *args, **kwargs))

    def close(self) -> None:
        """It does not wait, since a call whose task was cancelled may still be running."""
        if self._has_started:
            super().submit(self._until_closed.close)
        self.shutdown(wait=False)

    def _run(self, call: Callable[[], Any]) -> Any:
        self._loan = self._loan or self._until_closed.enter_context(self._lend())
        self._loan.stopwatch = self._caller.stopwatch  # Its timeout covers these queries too.
        return call()
