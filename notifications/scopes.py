"""When a scope changes hands or is deleted. Call these in a unit of work over its workspaces."""

from notifications.models import Message, Notification, Subscription
from outbox import scopes as outbox_scopes
from tenancy.workspaces import Keyed, key_of

MODELS = (Message, Subscription, Notification)  # `tell_watchers` locks its message first, too.


def move_scope(scope: Keyed, source: Keyed, target: Keyed) -> None:
    """Call `outbox.scopes.move_scope` first, so that no consumer is still writing to `source`."""
    for model in MODELS:
        rows = model._default_manager.filter(workspace=key_of(source), scope=key_of(scope))
        rows.update(workspace=key_of(target))
    outbox_scopes.move_scope(scope, source, target)  # For mail that was enqueued while we waited.


def delete_scope(scope: Keyed, workspace: Keyed) -> None:
    for model in MODELS:
        model._default_manager.filter(workspace=key_of(workspace), scope=key_of(scope)).delete()
