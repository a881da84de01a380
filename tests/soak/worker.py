"""The real worker, with two additions that let the soak aim.

Each child takes its role as its process name. SIGUSR1 makes a consumer process freeze at the worst
moment: when it has decided to make a call, and holds no lock that would keep a rescuer out.
"""

import signal
from importlib import import_module
from pathlib import Path
from threading import Event

import django
from django.core.management import execute_from_command_line


def name_children():
    from outbox._worker import child_handle

    run_child = child_handle.run_child

    def name_then_run(context, *arguments):
        role = "isolated" if context.is_isolated else context.queue.noun
        Path("/proc/self/comm").write_text(role)
        run_child(context, *arguments)

    child_handle.run_child = name_then_run


def freeze_on_request():
    from outbox._worker.consumers.transactions import CallTransactions

    begin, is_asked = CallTransactions.begin, Event()

    def freeze_then_begin(calls):
        if is_asked.is_set():
            is_asked.clear()
            signal.raise_signal(signal.SIGSTOP)
        begin(calls)

    CallTransactions.begin = freeze_then_begin
    signal.signal(signal.SIGUSR1, lambda number, frame: is_asked.set())


if __name__ == "__main__":
    django.setup()
    import_module("tests.soak.handlers")
    name_children()
    freeze_on_request()
    execute_from_command_line()
