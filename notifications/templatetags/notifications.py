from typing import Any

from django import template

from notifications.inbox import unread

register = template.Library()


@register.simple_tag
def unread_count(user: Any) -> int:
    return unread(user).count() if user.is_authenticated else 0
