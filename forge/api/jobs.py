from forge.api.idempotency import LIFETIME
from forge.api.models import IdempotencyKey
from outbox.capabilities import WORK
from outbox.housekeeping import chore, delete_older_than


@chore(name="forge.expire_idempotency_keys")
def expire_keys() -> bool:
    with WORK():
        return delete_older_than(LIFETIME, IdempotencyKey.objects.all())
