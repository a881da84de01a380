from outbox.jobs import current_job, job
from tenancy.transaction import unit_of_work
from tests.lab.acts import perform
from tests.lab.models import Trace


@job(name="lab.errand", attempts=3)
def errand(*, number: int = 0, script: str = ""):
    perform(script)
    workspace = current_job().workspace
    with unit_of_work(workspace):
        Trace.objects.create(workspace=workspace, by="job", number=number)


@job(name="lab.rushed_errand", timeout=0.5)
def rushed_errand(*, script: str):
    errand(script=script)


@job(name="lab.limited_errand", lane_limit=2)
def limited_errand(*, script: str):
    errand(script=script)


@job(name="lab.long_errand", timeout=120)
def long_errand(*, script: str):
    with unit_of_work(current_job().workspace):
        perform(script)


@job(name="lab.bare_errand")
def bare_errand(*, script: str):
    perform(script)
