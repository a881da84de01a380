from django import template
from django.urls import reverse
from django.utils.http import urlencode

from outbox._operations import wording
from outbox._operations.status import QueueStatus

register = template.Library()
register.filter("duration", wording.duration)
register.filter("number", wording.number)


@register.simple_tag
def rows_url(queue: str, **filters: str) -> str:
    return f"{reverse(f'admin:outbox_outbox{queue}_changelist')}?{urlencode(filters)}"


@register.simple_tag
def count_of(queue: QueueStatus, view: str) -> str:
    return wording.number(queue.counts[view], estimated=view in queue.estimated)


@register.filter
def spaced(name: str) -> str:
    return name.replace("_", " ")
