from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core.mail import EmailMessage
from django.db import transaction
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from forge.accounts.models import Try, User
from forge.accounts.throttling import WINDOW
from notifications import smtp
from outbox.housekeeping import chore, delete_older_than
from outbox.jobs import job


@job(name="forge.send_password_link", timeout=180, worker_limit=2)
def send_password_link(*, user_id: int) -> None:
    """The link is made here, so that it never rests in the queue."""
    for user in User.objects.filter(pk=user_id):
        parts = [
            urlsafe_base64_encode(str(user.pk).encode()),
            default_token_generator.make_token(user),
        ]
        context = {"user": user, "url": settings.SITE_URL + reverse("choose-password", args=parts)}
        body = render_to_string("forge/password_link.txt", context)
        smtp.send(EmailMessage("Choose your password", body, to=[user.email]))


@chore(name="forge.forget_tries")
def forget_tries() -> bool:
    with transaction.atomic():
        return delete_older_than(WINDOW, Try.objects.all())
