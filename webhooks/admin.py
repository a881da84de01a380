"""What an operator sees of a delivery: where it went and how it fared, but not its body."""

from collections.abc import Sequence

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse

from outbox.admin import Link, OperatorAdmin, describes
from outbox.models import OutboxJob
from webhooks.jobs import deliver
from webhooks.models import Delivery


@admin.register(Delivery)
class DeliveryAdmin(OperatorAdmin):
    """Deliveries are reached from their events and jobs, so there is no list."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        def view(request: HttpRequest, pk: int) -> HttpResponse:
            return self.run_view(self._detail, request, pk)

        return [path("<int:pk>/", self.admin_site.admin_view(view), name="webhooks_delivery")]

    def _detail(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        delivery = self.get_queryset(request).select_related("endpoint").filter(pk=pk).first()
        if delivery is None:
            raise Http404
        return self.page(
            request,
            "delivery",
            title=f"Delivery {pk}",
            delivery=delivery,
            attempts=delivery.attempts.order_by("-pk"),
        )


@describes(deliver)
def describe_deliveries(jobs: Sequence[OutboxJob]) -> dict[int, Link]:
    job_ids = {job.pk: job.payload["delivery_id"] for job in jobs}
    deliveries = Delivery.objects.using(jobs[0]._state.db).select_related("endpoint")
    links = {
        each.pk: Link(
            f"Delivery to {each.endpoint.url}: {each.state}",
            reverse("admin:webhooks_delivery", args=[each.pk]),
        )
        for each in deliveries.filter(pk__in=job_ids.values())
    }
    return {pk: links[delivery_id] for pk, delivery_id in job_ids.items() if delivery_id in links}
