"""When a scope changes hands or is deleted."""

from tenancy.workspaces import Keyed, key_of
from webhooks import health, jobs
from webhooks.endpoints import delete_endpoint
from webhooks.host import Place
from webhooks.log import delete_deliveries
from webhooks.models import Delivery, Endpoint


def move_scope(scope: Keyed, source: Keyed, target: Keyed) -> None:
    """Call it in a unit of work over both. Nothing more about the scope goes to `source`.

    The scope's endpoints arrive disabled and without their log, since the former owner chose them.
    """
    for endpoint in Place(source, scope).endpoints().select_for_update():
        delete_deliveries(endpoint.deliveries.all())
        health.disable(endpoint, Endpoint.Disabled.MOVED)
        endpoint.workspace = key_of(target)
        jobs.save(endpoint)
    wide = Place(source).endpoints()
    about_it = Delivery.objects.filter(endpoint__in=wide, message__scope=key_of(scope))
    delete_deliveries(about_it.exclude(state=Delivery.State.DELIVERED))


def delete_scope(scope: Keyed, workspace: Keyed) -> None:
    for endpoint in Place(workspace, scope).endpoints().select_for_update():
        delete_endpoint(endpoint)
