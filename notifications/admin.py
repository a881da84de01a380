from collections.abc import Sequence

from django.contrib.auth import get_user_model

from notifications.sending import send_email
from outbox.admin import Link, describes
from outbox.models import OutboxJob


@describes(send_email)
def describe_emails(jobs: Sequence[OutboxJob]) -> dict[int, Link]:
    users = get_user_model()._default_manager.filter(
        pk__in={job.payload["user_id"] for job in jobs}
    )
    names = {str(user.pk): user.get_username() for user in users}
    return {
        job.pk: Link(f"Email to {names.get(job.payload['user_id'], 'a deleted user')}")
        for job in jobs
    }
