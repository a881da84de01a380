import requests
from django.conf import settings

from outbox.jobs import current_job, job
from rates.models import ChannelChange
from tenancy.transaction import unit_of_work


@job(name="rates.sync")
def sync_rates(*, property_id: int) -> None:
    workspace = current_job().workspace
    with unit_of_work(workspace):
        waiting = ChannelChange.objects.filter(room__property=property_id)
        changes = list(waiting.select_related("room__property").order_by("pk"))
    if not changes:
        return

    url = f"{settings.CHANNEL_URL}/properties/{changes[0].room.property.channel_id}/rates"
    latest = {change.room.name: change.rate for change in changes}
    requests.post(url, json=latest, timeout=10).raise_for_status()

    with unit_of_work(workspace):
        ChannelChange.objects.filter(pk__in=[change.pk for change in changes]).delete()
