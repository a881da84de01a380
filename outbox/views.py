from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from outbox._operations.metrics import OutboxCollector
from outbox._queue import conf
from tenancy.middleware import no_unit_of_work

__all__ = ["metrics"]


@no_unit_of_work
def metrics(request: HttpRequest) -> HttpResponse:
    """Prometheus's page. It does not exist until OUTBOX_METRICS_TOKEN is set."""
    token = conf.metrics_token()
    if not token:
        raise Http404
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(OutboxCollector()), CONTENT_TYPE_PLAIN_0_0_4)
