from contextlib import suppress

import pytest
from asgiref.sync import async_to_sync
from django.db import DatabaseError, connection
from django.http import HttpResponse, StreamingHttpResponse
from django.template import engines
from django.template.response import TemplateResponse
from django.test import AsyncClient, Client
from django.urls import path

from tenancy.errors import NoUnitOfWork
from tenancy.middleware import no_unit_of_work
from tenancy.streaming import TenantStreamingResponse
from tenancy.transaction import unit_of_work
from tests.factories import NoteFactory
from tests.lab.models import Note, Org
from tests.support.basics import everywhere, sql

pytestmark = pytest.mark.urls(__name__)

HALF_READ = []


def resolve(request):
    return request.resolver_match.kwargs.get("org")


def write(request, org, ending):
    Note.objects.create(org_id=org, text="new")
    if ending == "raise":
        raise ZeroDivisionError
    if ending == "swallow":
        with suppress(DatabaseError):
            sql("SELECT 1 / 0")
        return HttpResponse()
    return HttpResponse(status=int(ending))


async def write_asynchronously(request, org, ending):
    await Note.objects.acreate(org_id=org, text="new")
    return HttpResponse(str(await Note.objects.acount()), status=int(ending))


def lazy(request, org):
    template = engines["django"].from_string("{% for note in notes %}{{ note.text }}{% endfor %}")
    return TemplateResponse(request, template, {"notes": Note.objects.all()})


def stream(request, org):
    return StreamingHttpResponse(Note.objects.values_list("text", flat=True).iterator())


def export(request, org):
    def lines():
        for note in Note.objects.iterator():
            yield f"{note.text},{note.reply_set.count()}\n"

    return TenantStreamingResponse(lines(), content_type="text/csv")


def notes_of(org):
    with unit_of_work(org):
        yield from Note.objects.all()


def half_read(request, org, ending):
    HALF_READ.append(notes_of(org))
    next(HALF_READ[-1])
    return write(request, org, ending)


def write_global_row(request):
    Org.objects.create(name="new")
    return HttpResponse(status=400)


urlpatterns = [
    path("<int:org>/write/<ending>", write),
    path("<int:org>/async/<ending>", write_asynchronously),
    path("<int:org>/lazy", lazy),
    path("<int:org>/stream", stream),
    path("<int:org>/export", export),
    path("<int:org>/half-read/<ending>", half_read),
    path("<int:org>/opted-out/<ending>", no_unit_of_work(lambda *a, **kw: half_read(*a, **kw))),
    path("in-transaction", no_unit_of_work(lambda _: HttpResponse(connection.in_atomic_block))),
    path("global", write_global_row),
    path("opted-out", no_unit_of_work(lambda request: write_global_row(request))),
]


@pytest.fixture
def note(commits, settings):
    settings.TENANCY_RESOLVER = f"{__name__}.resolve"
    settings.TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]
    NoteFactory()
    return NoteFactory()


@pytest.fixture(params=["WSGI", "ASGI"])
def get(request):
    if request.param == "WSGI":
        return Client(raise_request_exception=False).get
    client = AsyncClient(raise_request_exception=False)

    async def get(path):
        return await client.get(path)

    return async_to_sync(get)


def new_notes():
    return len(everywhere(Note.objects.filter(text="new")))


@pytest.mark.parametrize("view", ["write", "async"])
@pytest.mark.parametrize(("status", "kept"), [(200, 1), (302, 1), (400, 0), (404, 0), (503, 0)])
def test_only_a_success_commits(note, get, view, status, kept):
    assert get(f"/{note.org_id}/{view}/{status}").status_code == status
    assert new_notes() == kept


@pytest.mark.parametrize("ending", ["raise", "swallow"])
def test_an_exception_or_a_swallowed_sql_error_is_an_error_that_saves_nothing(note, get, ending):
    assert get(f"/{note.org_id}/write/{ending}").status_code == 500
    assert new_notes() == 0


def test_async_views_and_lazy_templates_see_only_the_workspace(note, get):
    assert get(f"/{note.org_id}/lazy").text == note.text
    assert get(f"/{note.org_id}/async/200").text == "2"


def test_a_stream_is_outside_the_unit_of_work(note, client):
    with pytest.raises(NoUnitOfWork):
        list(client.get(f"/{note.org_id}/stream").streaming_content)


def test_a_tenant_stream_reads_in_the_views_workspace(note, client):
    response = client.get(f"/{note.org_id}/export")
    assert not connection.in_atomic_block
    assert response.getvalue() == f"{note.text},0\n".encode()
    assert not connection.in_atomic_block


def test_a_tenant_stream_whose_client_leaves_ends_its_unit_of_work(note, client):
    response = client.get(f"/{note.org_id}/export")
    next(iter(response))
    response.close()
    with pytest.raises(NoUnitOfWork):
        Note.objects.count()


def test_a_tenant_stream_is_sent_as_it_is_read_under_asgi(note):
    read = []

    def pieces():
        for _ in range(3):
            read.append(Note.objects.get())
            yield b"x" * 100_000

    async def send(response):
        return [len(read) async for _ in response]

    with unit_of_work(note.org):
        response = TenantStreamingResponse(pieces())
    assert async_to_sync(send)(response) == [1, 2, 3]
    assert read == [note] * 3


@pytest.mark.parametrize("ending", ["raise", "200"])
@pytest.mark.parametrize("view", ["half-read", "opted-out"])
def test_a_generator_that_outlives_its_request_harms_no_later_one(note, get, view, ending):
    assert get(f"/{note.org_id}/{view}/{ending}").status_code == 500
    for _ in range(2):
        assert get(f"/{note.org_id}/lazy").text == note.text
        HALF_READ.clear()
    assert new_notes() == 0


@pytest.mark.parametrize(("url", "kept"), [("/global", 0), ("/opted-out", 1)])
def test_a_request_with_no_workspace_rolls_back_too_unless_it_opts_out(note, get, url, kept):
    get(url)
    assert Org.objects.filter(name="new").count() == kept


@pytest.mark.parametrize("accept", ["text/html", "application/json"])
def test_an_unknown_outcome_is_reported_and_not_retried(cuttable, note, client, settings, accept):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "APP_DIRS": True}]
    cuttable.cut(b"COMMIT", delivered=True)
    response = client.get(f"/{note.org_id}/write/200", headers={"Accept": accept})
    assert (response.status_code, response["Content-Type"].startswith(accept)) == (500, True)
    assert "may have been saved" in response.text
    assert new_notes() == 1


def test_opting_out_also_leaves_atomic_requests(note, client, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    assert client.get("/in-transaction").text == "False"
