from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Schema

from forge.api import routers
from forge.api.responses import Moment, Paging, no_content, respond, respond_with_page
from forge.errors import NotFound
from forge.payloads.notifications import (
    SubscriptionJson,
    ThreadJson,
    subscription_json,
    thread_json,
)
from forge.request import SignedInRequest
from notifications.inbox import Inbox, State
from notifications.models import Notification, Reason
from notifications.subscriptions import Topic, subscribe
from tenancy.transaction import unit_of_work

THREAD = "/notifications/threads/{int:thread_id}"


class ThreadQuery(Paging):
    all: bool = False
    participating: bool = False
    since: Moment | None = None
    before: Moment | None = None


class Reading(Schema):
    last_read_at: Moment | None = None


class SubscriptionChange(Schema):
    ignored: bool = False


@routers.repository.get(
    "/notifications", response=list[ThreadJson], operation_id="list_repositorys_threads"
)
@routers.root.get("/notifications", response=list[ThreadJson])
def list_threads(request: SignedInRequest, query: Query[ThreadQuery]) -> HttpResponse:
    wanted = _here(request) & Q(
        state__in=[State.UNREAD, State.READ] if query.all else [State.UNREAD]
    )
    wanted &= ~Q(reason=Reason.SUBSCRIBED) if query.participating else Q()
    wanted &= Q(updated_at__gte=query.since) if query.since else Q()
    wanted &= Q(updated_at__lt=query.before) if query.before else Q()
    return respond_with_page(request, query, Inbox(request.user, wanted), thread_json)


@routers.repository.put(
    "/notifications", response={205: None}, operation_id="read_repositorys_threads"
)
@routers.root.put("/notifications", response={205: None})
def read_threads(request: SignedInRequest, body: Reading | None = None) -> HttpResponse:
    wanted = _here(request) & Q(state=State.UNREAD)
    if body and body.last_read_at:  # Our times go out in whole seconds.
        wanted &= Q(updated_at__lt=body.last_read_at.replace(microsecond=999_999))
    Inbox(request.user, wanted).mark(State.READ)
    return HttpResponse(status=205)


@routers.root.get(THREAD, response=ThreadJson)
def get_thread(request: SignedInRequest, thread_id: int) -> HttpResponse:
    return respond(thread_json(_thread(request, thread_id)))


@routers.root.patch(THREAD, response={205: None}, operation_id="read_thread")
@routers.root.delete(THREAD, response={204: None}, operation_id="finish_thread")
def mark_thread(request: SignedInRequest, thread_id: int) -> HttpResponse:
    reading = request.method == "PATCH"
    Inbox(request.user, Q(pk=_thread(request, thread_id).pk)).mark(
        State.READ if reading else State.DONE
    )
    return HttpResponse(status=205 if reading else 204)


@routers.root.get(THREAD + "/subscription", response=SubscriptionJson)
def get_subscription(request: SignedInRequest, thread_id: int) -> HttpResponse:
    topic = Topic.of(_thread(request, thread_id))
    with unit_of_work(topic.workspace):
        found = get_object_or_404(topic.subscriptions(), user=request.user)
    return respond(subscription_json(found, f"/notifications/threads/{thread_id}/subscription"))


@routers.root.put(THREAD + "/subscription", response=SubscriptionJson)
def change_subscription(
    request: SignedInRequest, thread_id: int, body: SubscriptionChange | None = None
) -> HttpResponse:
    _subscribe(request, thread_id, muted=bool(body and body.ignored))
    return get_subscription(request, thread_id)


@routers.root.delete(THREAD + "/subscription", response={204: None})
def mute_thread(request: SignedInRequest, thread_id: int) -> HttpResponse:
    _subscribe(request, thread_id, muted=True)
    return no_content()


def _here(request: SignedInRequest) -> Q:
    return Q(scope=str(request.repository.pk)) if hasattr(request, "repository") else Q()


def _thread(request: SignedInRequest, thread_id: int) -> Notification:
    if thread := Inbox(request.user, Q(pk=thread_id)).first():
        return thread
    raise NotFound


def _subscribe(request: SignedInRequest, thread_id: int, *, muted: bool) -> None:
    topic = Topic.of(_thread(request, thread_id))
    with unit_of_work(topic.workspace):
        subscribe(request.user, topic, muted=muted)
