"""Keep atomic blocks that end out of order from touching a transaction that is not theirs.

Django ends the newest block of the calling thread, whichever block is being left. A generator that
holds one open can be resumed, closed or collected at any time and in any thread, and would then
commit or roll back someone else's work. So `leave` replaces `Atomic.__exit__`. Where none of our
blocks is involved, it does just what Django does.
"""

import gc
from threading import RLock, get_ident
from types import TracebackType
from typing import Any
from weakref import WeakSet

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database import sockets
from tenancy._database.internals import (
    Atomic,
    exit_newest_block,
    forget_connection,
    forget_pools,
    is_from_test_case,
    open_blocks,
    replace_atomic_exit,
    watch_set_rollback,
)
from tenancy.errors import TransactionAborted

ExceptionType = type[BaseException] | None

OUT_OF_ORDER = (
    "Nothing was saved: an inner unit_of_work() or atomic() was never exited, or this block was "
    "left late or by another thread or process. Usually a generator holds one open. Read it to "
    "its end, or close it, inside the block that started it."
)


class OrderedAtomic(Atomic):
    """A block that, with all others on its connection, must end in order."""

    def end(self, kind: ExceptionType) -> None:
        """Commit or roll back. It is the newest block of the calling thread's connection."""
        exit_newest_block(self, kind, None, None)

    def let_go(self) -> None:
        """The block will not be ended in order."""


class Abandoned(OrderedAtomic):
    """Stands in for a block whose transaction was cut off, until its own thread can remove it."""


_ended_early: WeakSet[Atomic] = WeakSet()  # Their own exit is still to come, and must do nothing.
_asked_to_roll_back: WeakSet[BaseDatabaseWrapper] = WeakSet()
_collecting_thread: int | None = None
_lock = RLock()  # For changes to blocks that another thread may be leaving too.


def install() -> None:
    replace_atomic_exit(leave)
    watch_set_rollback(_note_set_rollback)
    gc.callbacks.append(_note_collection)


def leave(
    block: Atomic, kind: ExceptionType, error: BaseException | None, traceback: TracebackType | None
) -> None:
    here = connections[block.using or "default"]
    blocks = open_blocks(here)
    # The collector interrupts any code, even a statement that has just been let through.
    is_collected = kind is GeneratorExit and _collecting_thread == get_ident()
    if blocks and blocks[-1] is block and not is_collected:
        _end_newest(here, kind)
        return

    holder = here if block in blocks else _other_holder_of(block)
    is_ours = isinstance(block, OrderedAtomic) or (block in _ended_early and holder is None)
    if not (is_ours or _is_ordered(holder or here)):
        exit_newest_block(block, kind, error, traceback)
        return
    if holder is here and kind is not GeneratorExit:
        roll_back_from(block, here)
    elif holder:
        # No exception tells the code in any newer block, so it must not be able to carry on.
        _abandon(block, holder)
    if kind is None:
        raise TransactionAborted(OUT_OF_ORDER)


def roll_back_from(block: Atomic, connection: BaseDatabaseWrapper) -> None:
    """Roll back an open block of the calling thread, and all that were opened after it."""
    blocks = open_blocks(connection)
    depth = _depth_of(block, blocks)
    while len(open_blocks(connection)) > depth:
        _ended_early.add(blocks[-1])
        _end_newest(connection, TransactionAborted)


def remove_abandoned(connection: BaseDatabaseWrapper) -> None:
    while (blocks := open_blocks(connection)) and isinstance(blocks[-1], Abandoned):
        blocks[-1].end(TransactionAborted)


def was_asked_to_roll_back(connection: BaseDatabaseWrapper) -> bool:
    """Whether `set_rollback(True)`, rather than an error, has marked the transaction."""
    return connection.needs_rollback and connection in _asked_to_roll_back


def after_request(**kwargs: Any) -> None:
    """Django closes a connection that a request left in a block, and would never open it again."""
    for connection in connections.all(initialized_only=True):
        remove_abandoned(connection)
        if connection.closed_in_transaction and _is_ordered(connection):
            oldest = next(b for b in open_blocks(connection) if not is_from_test_case(b))
            roll_back_from(oldest, connection)


def after_fork() -> None:
    """In the child: every transaction and connection stays the parent's alone."""
    global _lock
    _lock = RLock()
    _asked_to_roll_back.clear()
    for connection in sockets.release_inherited():
        _ended_early.update(open_blocks(connection))
        forget_connection(connection)
    forget_pools()


def _end_newest(connection: BaseDatabaseWrapper, kind: ExceptionType) -> None:
    block = open_blocks(connection)[-1]
    try:
        if isinstance(block, OrderedAtomic):
            block.end(kind)
        else:
            exit_newest_block(block, kind, None, None)
    finally:
        # A connection that was closed in a block stays marked until its next one begins.
        if _asked_to_roll_back and not (connection.needs_rollback and open_blocks(connection)):
            _asked_to_roll_back.discard(connection)
        remove_abandoned(connection)


def _abandon(block: Atomic, connection: BaseDatabaseWrapper) -> None:
    """End the block's whole transaction. This is safe in any thread, and amid any statement."""
    with _lock:
        blocks = open_blocks(connection)
        if block in blocks:
            sockets.cut_off(connection.connection)
            blocks[_depth_of(block, blocks)] = Abandoned(block.using, True, False)
            if isinstance(block, OrderedAtomic):
                block.let_go()


def _other_holder_of(block: Atomic) -> BaseDatabaseWrapper | None:
    if block in _ended_early:
        return None  # As a decorator, it may be open in other threads for calls of their own.
    holders = (each for each in sockets.known_connections() if block in open_blocks(each))
    return next(filter(_is_ordered, holders), None)


def _is_ordered(connection: BaseDatabaseWrapper) -> bool:
    return any(isinstance(block, OrderedAtomic) for block in open_blocks(connection))


def _depth_of(block: Atomic, blocks: list[Atomic]) -> int:
    """A decorator is one object for every call, so it may be in the list twice."""
    return len(blocks) - 1 - blocks[::-1].index(block)


def _note_set_rollback(connection: BaseDatabaseWrapper, rollback: bool) -> None:
    if rollback:
        _asked_to_roll_back.add(connection)
    else:
        _asked_to_roll_back.discard(connection)


def _note_collection(phase: str, info: dict[str, int]) -> None:
    global _collecting_thread
    _collecting_thread = get_ident() if phase == "start" else None
