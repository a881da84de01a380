"""However units of work are entered, left, abandoned or collected, none affects another.

Each block is held open by a generator, so that the machine can end it in any order, in any way and
from any thread. After every step it asks PostgreSQL what each thread can see.
"""

import asyncio
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import Context
from dataclasses import dataclass, field
from itertools import count

import psycopg
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import Error, connection, transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tenancy.errors import OutcomeUnknown, TenancyError, TransactionAborted
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory, OrgFactory
from tests.lab.models import ROUTE_NOTE, Note, Trace
from tests.support.basics import everywhere, sql, unguarded_sql
from tests.support.databases import connected_as
from tests.support.logins import LOGINS, logged_in
from tests.support.pgbouncer import pgbouncer

ALL = frozenset([1, 2, 3])  # Each of these organizations has one note, whose text is its id.
REFUSALS = (Error, psycopg.Error, TenancyError, TransactionAborted, OutcomeUnknown)
EXAMPLES = int(os.environ.get("INTERLEAVINGS", 40))

threads = st.sampled_from([0, 0, 1])
orgs = st.sampled_from(sorted(ALL))
numbers = count(1)


class Bug(Exception):
    pass


@dataclass(eq=False)
class Held:
    """A block, and what the machine knows of it."""

    thread: "Thread"
    sees: frozenset[int] | None
    is_ours: bool  # Rather than a plain atomic().
    bound: frozenset[int] | None
    generator: object = None
    written: list[int] = field(default_factory=list)


class Thread:
    def __init__(self):
        self.executor = ThreadPoolExecutor(1)
        self.open = []
        self.was_disturbed = False  # Its transaction may fail, until it has left every block.

    def run(self, function, *args):
        return self.executor.submit(function, *args).result(30)

    @property
    def sees(self):
        return self.open[-1].sees if self.open else None


def hold(block):
    with block:
        yield


def visible(ask=sql):
    try:
        return frozenset(org for (org,) in ask("SELECT org_id FROM lab_note"))
    except REFUSALS:
        return None


def end(box, how):
    """Return whether the block ended without an error. `box` has the last reference to it."""
    try:
        if how == "finish":
            next(box[0], None)
            return True
        if how == "raise":
            box[0].throw(Bug())
        elif how == "close":
            box[0].close()
        else:
            cycle = [box.pop()]
            cycle.append(cycle)
            del cycle
            gc.collect()
    except (Bug, *REFUSALS):
        pass
    return False


class Interleaving(RuleBasedStateMachine):
    owns_nothing = False

    def __init__(self):
        super().__init__()
        self.threads = [Thread(), Thread()]
        self.late = []  # Blocks that were still open when an outer one ended.
        self.first_number = next(numbers)
        self.saved, self.perhaps_saved = set(), set()

    @rule(thread=threads, keys=st.frozensets(orgs, min_size=1, max_size=2))
    def enter_unit_of_work(self, thread, keys):
        thread = self.threads[thread]
        bound = thread.open[-1].bound if thread.open else None
        held = Held(thread, keys, True, keys)
        if self.enter(held, lambda: unit_of_work(keys), allowed=keys <= (bound or ALL)):
            number = next(numbers)
            thread.run(lambda: Trace.objects.create(workspace=min(keys), number=number))
            held.written.append(number)

    @rule(thread=threads, kind=st.sampled_from(["atomic", "capability", "maintenance"]), org=orgs)
    def enter_another_block(self, thread, kind, org):
        thread = self.threads[thread]
        bound = thread.open[-1].bound if thread.open else None
        if kind == "atomic":
            self.enter(Held(thread, thread.sees, False, bound), transaction.atomic)
        elif kind == "capability":
            self.enter(Held(thread, frozenset([org]), True, bound), lambda: ROUTE_NOTE(org))
        else:
            self.enter(Held(thread, ALL, True, None), lambda: maintenance("why"), bound is None)

    def enter(self, held, make_block, allowed=True):
        thread = held.thread
        if thread.was_disturbed:
            return False
        held.generator = hold(make_block())
        if not allowed:
            with pytest.raises(TenancyError):
                thread.run(next, held.generator)
            return False
        thread.run(next, held.generator)
        thread.open.append(held)
        return True

    @rule(thread=threads, how=st.sampled_from(["finish", "finish", "raise", "close"]))
    def leave_in_order(self, thread, how):
        thread = self.threads[thread]
        if thread.open:
            self.leave(thread.open[-1], how, thread)

    @rule(
        thread=threads,
        depth=st.integers(0, 3),
        how=st.sampled_from(["finish", "raise", "close", "collect"]),
        by=threads,
    )
    def leave_anyhow(self, thread, depth, how, by):
        blocks = self.threads[thread].open
        if any(held.is_ours for held in blocks):  # Otherwise it is between Django and the code.
            self.leave(blocks[depth % len(blocks)], how, self.threads[by])

    def leave(self, held, how, by):
        thread = held.thread
        inner = thread.open[thread.open.index(held) + 1 :]
        box, held.generator = [held.generator], None
        succeeded = by.run(end, box, how)

        is_orderly = by is thread and not inner and how != "collect"
        if is_orderly and not thread.was_disturbed:
            assert succeeded == (how == "finish")
        if not is_orderly:
            assert not succeeded
        if by is thread and how in ("finish", "raise"):
            self.late += inner
            thread.open = [each for each in thread.open if each not in inner]
        elif not is_orderly:
            thread.was_disturbed = True
        thread.open.remove(held)

        if succeeded and thread.open:
            thread.open[-1].written += held.written
        elif succeeded:
            # Django's own atomic() is silent about a connection that was closed inside it.
            is_sure = held.is_ours or not thread.was_disturbed
            (self.saved if is_sure else self.perhaps_saved).update(held.written)
        self.recover(thread)

    @rule(how=st.sampled_from(["finish", "raise", "close", "collect"]), by=threads)
    def leave_late(self, how, by):
        if self.late:
            assert not self.threads[by].run(end, [self.late.pop().generator], how)

    @rule(thread=threads, how=st.sampled_from(["close", "terminate", "bad SQL", "raw COMMIT"]))
    def break_the_transaction(self, thread, how):
        def disturb():
            with suppress(*REFUSALS):
                if how == "close":
                    connection.close()
                elif how == "terminate":
                    sql("SELECT pg_terminate_backend(pg_backend_pid())")
                elif how == "bad SQL":
                    sql("SELECT 1 / 0")
                elif thread.sees not in (None, ALL):
                    with suppress(*REFUSALS):
                        connection.connection.commit()
                    sql("COMMIT")

        thread = self.threads[thread]
        thread.run(disturb)
        thread.was_disturbed |= how != "raw COMMIT"
        self.recover(thread)

    def recover(self, thread):
        """Do what Django does between requests."""
        if thread.was_disturbed and not thread.open:
            assert thread.run(visible) is None
            thread.run(lambda: connection.close())
            thread.was_disturbed = False

    @rule(thread=threads)
    def roll_back_to_a_savepoint_that_is_older_than_the_unit_of_work(self, thread):
        def roll_back(org):
            with suppress(Bug), transaction.atomic():
                savepoint = transaction.savepoint()
                with unit_of_work(org):
                    transaction.savepoint_rollback(savepoint)
                    assert visible() in (None, {org})
                    raise Bug

        thread = self.threads[thread]
        if not thread.was_disturbed:
            thread.run(roll_back, min((thread.open and thread.open[-1].bound) or ALL))

    @rule(thread=threads, org=orgs)
    def interleave_async_tasks(self, thread, org):
        """Every task's queries go to the one thread, and so to the one connection."""

        async def owner(entered, looked):
            generator = hold(unit_of_work(org))
            await sync_to_async(next)(generator)
            entered.set()
            await looked.wait()
            assert await sync_to_async(visible)() == {org}
            await sync_to_async(next)(generator, None)

        async def stranger(entered, looked):
            await entered.wait()
            try:
                assert await sync_to_async(visible)() is None
            finally:
                looked.set()

        async def both():
            events = asyncio.Event(), asyncio.Event()
            await asyncio.gather(owner(*events), stranger(*events))

        async def descendant():
            return await asyncio.create_task(sync_to_async(visible)())

        thread = self.threads[thread]
        if not thread.open:
            thread.run(async_to_sync(both))
        elif not thread.was_disturbed:
            assert thread.run(async_to_sync(descendant)) == thread.sees
            assert thread.run(Context().run, visible) is None

    @rule(thread=threads, org=orgs, how=st.sampled_from(["finish", "raise", "close"]))
    def fork(self, thread, org, how):
        def in_child():
            assert visible() is None
            with unit_of_work(org):
                for held in [*self.threads[0].open, *self.threads[1].open]:
                    assert not end([held.generator], how)
                assert visible() == {org}
            connection.close()

        def fork():
            if pid := os.fork():
                return os.waitpid(pid, 0)[1]
            try:
                in_child()
                os._exit(0)
            finally:
                os._exit(1)

        assert self.threads[thread].run(fork) == 0

    @invariant()
    def each_thread_sees_only_its_open_workspaces(self):
        for thread in self.threads:
            seen = thread.run(visible)
            assert seen == thread.sees or (thread.was_disturbed and seen is None)
            if thread.sees and not thread.was_disturbed:
                assert thread.run(visible, unguarded_sql) == thread.sees
            elif self.owns_nothing and not thread.open:
                assert thread.run(visible, unguarded_sql) is None

    def teardown(self):
        try:
            for thread in self.threads:
                while thread.open:
                    self.leave(thread.open[-1], "finish", thread)
            rows = everywhere(Trace.objects.filter(number__gt=self.first_number))
            assert {row.number for row in rows} - self.perhaps_saved == self.saved
        finally:
            for thread in self.threads:
                thread.run(lambda: connection.connection and connection.connection.close())
                thread.executor.shutdown()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "PgBouncer"])
@pytest.mark.parametrize("login", ["superuser", "owns everything", "serving"])
def test_no_interleaving_shows_a_workspace_that_is_not_open(commits, login, pooled):
    for key in ALL:
        NoteFactory(org=OrgFactory(pk=key), text=str(key))
    assert len(everywhere(Note)) == len(ALL)
    machine = type("Machine", (Interleaving,), {"owns_nothing": login == "serving"})
    with logged_in(LOGINS[login]), ExitStack() as stack:
        if pooled:
            port = stack.enter_context(pgbouncer(connection.settings_dict, pool_size=3))
            stack.enter_context(connected_as(PORT=port))
        gc.freeze()  # Keeps each collection short.
        stack.callback(gc.unfreeze)
        options = settings(max_examples=EXAMPLES, stateful_step_count=25)
        run_state_machine_as_test(machine, settings=options)
