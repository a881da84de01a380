"""The email itself: text and HTML, threaded, with its reason and a way out."""

from email.utils import formataddr, parseaddr
from typing import Any
from urllib.parse import urlsplit
from uuid import NAMESPACE_OID, uuid5

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.urls import reverse

from notifications.host import host
from notifications.models import Message, Reason
from notifications.unsubscribing import token_for

LONGEST_LINE = 998


class Email(EmailMultiAlternatives):
    def message(self, *args: Any, **kwargs: Any) -> Any:
        """Python folds a long URL or id into encoded words, which mail clients cannot follow."""
        message = super().message(*args, **kwargs)
        message.policy = message.policy.clone(max_line_length=LONGEST_LINE)
        return message


def compose(message: Message, user_id: str, address: str, reason: Reason) -> Email:
    site = host().site_url().rstrip("/")
    domain = (urlsplit(site).hostname or "").encode("idna").decode()
    context = {
        "message": message,
        "reason": reason,
        "unsubscribe_url": site
        + reverse("notifications:unsubscribe", args=[token_for(message, user_id)]),
        "preferences_url": site + reverse("notifications:preferences"),
    }
    # A scope can change its name and its workspace, so neither is part of an id.
    thread_id = f"<{uuid5(NAMESPACE_OID, f'{message.scope} {message.thread}').hex}@{domain}>"
    list_id = f"{uuid5(NAMESPACE_OID, message.scope).hex[:16]}.{domain}"
    site_name, site_address = parseaddr(settings.DEFAULT_FROM_EMAIL)
    email = Email(
        subject=_one_line(f"[{message.place}] {message.title}" if message.place else message.title),
        body=render_to_string("notifications/email.txt", context),
        from_email=formataddr((_one_line(message.sender) or site_name, site_address)),
        to=[address],
        headers={
            "Message-ID": f"<{uuid5(message.pk, user_id).hex}@{domain}>",
            "In-Reply-To": thread_id,
            "References": thread_id,
            "List-Id": formataddr((_one_line(message.place) or domain, list_id)),
            "List-Unsubscribe": f"<{context['unsubscribe_url']}>",
            "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
            "Auto-Submitted": "auto-generated",
            "X-Notification-Reason": reason.value,
        },
    )
    email.attach_alternative(render_to_string("notifications/email.html", context), "text/html")
    return email


def _one_line(text: str) -> str:
    """Also breaks up what looks like an encoded word, which could decode to a line break."""
    return " ".join(text.split()).replace("=?", "= ?")
