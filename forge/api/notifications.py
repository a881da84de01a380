from django.http import HttpResponse
from ninja import Router
from typing_extensions import TypedDict

from forge.api.responses import respond
from forge.payloads.formats import timestamp
from forge.request import SignedInRequest
from notifications import inbox
from notifications.models import Notification

router = Router(tags=["notifications"])


class SubjectJson(TypedDict):
    title: str


class ThreadJson(TypedDict):
    id: str
    unread: bool
    reason: str
    updated_at: str
    subject: SubjectJson


@router.get("/notifications", response=list[ThreadJson])
def list_notifications(request: SignedInRequest) -> HttpResponse:
    return respond([_thread_json(thread) for thread in inbox.threads(request.user)])


def _thread_json(thread: Notification) -> ThreadJson:
    return {
        "id": str(thread.pk),
        "unread": thread.state == Notification.State.UNREAD,
        "reason": thread.reason,
        "updated_at": timestamp(thread.updated_at),
        "subject": {"title": thread.title},
    }
