"""Clone, fetch and push over smart HTTP. No transaction is open while git runs."""

import gzip
import tempfile
import zlib
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import IO, Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.http import Http404, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from forge.accounts.models import User
from forge.accounts.services import user_for_token
from forge.git import protocol, storage
from forge.repos.pushes import moving_refs
from forge.request import ForgeRequest, SignedInRequest, locate
from tenancy.middleware import no_unit_of_work

LARGEST_PUSH = 1024**3
LARGEST_FETCH_REQUEST = 16 * 1024**2


class Refused(Exception):
    """Git shows the text to its user."""

    def __init__(self, status: int, text: str) -> None:
        self.response = HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status)
        if status == 401:
            self.response["WWW-Authenticate"] = 'Basic realm="Forge"'


def git_view(view: Callable[..., HttpResponseBase]) -> Callable[..., Any]:
    @wraps(view)
    def admit(request: ForgeRequest, owner: str, repo: str) -> HttpResponseBase:
        pushing = "git-receive-pack" in (
            request.GET.get("service"),
            request.path.rpartition("/")[2],
        )
        try:
            request.user = _caller(request)
            with suppress(Http404):
                locate(request, owner, repo)
                if request.is_member or not pushing:
                    return view(request)
            if not request.user.is_authenticated:
                raise Refused(401, "Log in with your username, and an API token as the password.")
            if hasattr(request, "repository"):
                raise Refused(403, f"Only members of {request.account} may push. Fork it instead.")
            raise Refused(404, "Repository not found.")
        except Refused as refusal:
            return refusal.response

    # A push is too large for memory, and is not read until its sender is known.
    admit.streams_its_body = True  # type: ignore[attr-defined]
    return no_unit_of_work(csrf_exempt(never_cache(admit)))


@require_GET
@git_view
def advertise(request: ForgeRequest) -> HttpResponse:
    if request.GET.get("service") not in ("git-upload-pack", "git-receive-pack"):
        raise Refused(400, "Only git's smart protocol is served.")
    service = request.GET["service"].removeprefix("git-")
    storage.create(request.repository.git)
    refs = protocol.advertise(request.repository.git, service, version_2=_speaks_2(request))
    return HttpResponse(refs, f"application/x-git-{service}-advertisement")


@require_POST
@git_view
def upload_pack(request: ForgeRequest) -> StreamingHttpResponse:
    wants = _spool(request, LARGEST_FETCH_REQUEST)
    answer = protocol.upload_pack(request.repository.git, wants, version_2=_speaks_2(request))
    return StreamingHttpResponse(answer, "application/x-git-upload-pack-result")


@require_POST
@git_view
def receive_pack(request: SignedInRequest) -> HttpResponse:
    """The lock is taken only once all of the push is here, so a slow client blocks nobody."""
    with _spool(request, LARGEST_PUSH) as push:
        if objection := protocol.objection_to(push):
            answer = protocol.refusal(objection)
        else:
            with moving_refs(actor=request.user, repository=request.repository) as git:
                answer = protocol.receive_pack(git, push)
    return HttpResponse(answer, "application/x-git-receive-pack-result")


def _caller(request: ForgeRequest) -> User | AnonymousUser:
    """Never by cookie, since these views have no CSRF check."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if not scheme:
        return AnonymousUser()
    with suppress(ValueError):
        name, _, password = b64decode(encoded).decode().partition(":")
        if user := user_for_token(password.strip() or name):
            return user
    raise Refused(401, "That token is not valid. Use an API token, not your password.")


def _spool(request: ForgeRequest, limit: int) -> IO[bytes]:
    too_large = Refused(413, f"That is over the limit of {limit // 1024**2:,} MiB.")
    if int(request.headers.get("Content-Length") or 0) > limit:
        raise too_large
    body: Any = request
    if request.headers.get("Content-Encoding") == "gzip":
        body = gzip.GzipFile(fileobj=body, mode="rb")
    file = tempfile.TemporaryFile(dir=settings.DATA_DIR, buffering=0)  # noqa: SIM115
    try:
        while chunk := body.read(protocol.CHUNK):
            if file.write(chunk) and file.tell() > limit:
                raise too_large
    except (OSError, EOFError, zlib.error):
        raise Refused(400, "The request was cut short, or could not be stored.") from None
    file.seek(0)
    return file


def _speaks_2(request: ForgeRequest) -> bool:
    return "version=2" in request.headers.get("Git-Protocol", "")


urlpatterns = [
    path("info/refs", advertise),
    path("git-upload-pack", upload_pack),
    path("git-receive-pack", receive_pack),
]
