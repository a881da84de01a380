from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.core.signing import BadSignature
from django.db import router, transaction
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from notifications.inbox import Inbox, State, unread
from notifications.models import Preference
from notifications.subscriptions import Topic, subscribe
from notifications.unsubscribing import UnsubscribeLink
from outbox.forms import EditForm, MomentField, ServiceForm
from tenancy.middleware import no_unit_of_work
from tenancy.transaction import unit_of_work

PAGE = 30
TABS = {
    "inbox": Q(state__in=[State.UNREAD, State.READ]),
    "unread": Q(state=State.UNREAD),
    "done": Q(state=State.DONE),
}


class PreferenceForm(EditForm, ServiceForm):
    email = forms.ChoiceField(
        label="Email me", choices=Preference.Email.choices, widget=forms.RadioSelect
    )


class ReadAllForm(forms.Form):
    up_to = MomentField()  # What arrived after the page was drawn stays unread.


@no_unit_of_work
@require_safe
@login_required
def inbox(request: HttpRequest) -> HttpResponse:
    tab = request.GET.get("show", "") if request.GET.get("show") in TABS else "inbox"
    threads: Any = Inbox(request.user, TABS[tab])
    page = Paginator(threads, PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "tab": tab, "tabs": list(TABS), "now": timezone.now().isoformat()}
    return render(request, "notifications/inbox.html", context)


@no_unit_of_work
@require_POST
@login_required
def read_all(request: HttpRequest) -> HttpResponse:
    form = ReadAllForm(request.POST)
    if form.is_valid():
        unread(request.user, updated_at__lte=form.cleaned_data["up_to"]).mark(State.READ)
    return _back(request)


@no_unit_of_work
@require_POST
@login_required
def change_thread(request: HttpRequest, thread_id: int) -> HttpResponse:
    database, action = request.POST.get("database"), request.POST.get("action", "")
    thread = Inbox(request.user, Q(pk=thread_id), database).first()
    if thread is None:
        raise Http404
    selection = Inbox(request.user, Q(pk=thread_id), thread.database)
    if action == "mute":
        with unit_of_work(thread.workspace, using=thread.database):
            subscribe(request.user, Topic.of(thread), muted=True)
            selection.mark(State.DONE)
    elif action in State.values:
        selection.mark(State(action))
    return _back(request)


def _back(request: HttpRequest) -> HttpResponse:
    return redirect(f"{reverse('notifications:inbox')}?{request.GET.urlencode()}".rstrip("?"))


@login_required
def preferences(request: HttpRequest) -> HttpResponse:
    with transaction.atomic(router.db_for_write(Preference)):
        if request.method == "POST":
            locked = Preference.objects.select_for_update()
            current, _ = locked.get_or_create(user_id=request.user.pk)
        else:
            current = Preference.objects.filter(pk=request.user.pk).first() or Preference()
        form = PreferenceForm(request, email=current.email)
        if saved := form.is_valid():
            _choose_mail(request.user, form.cleaned_data["email"])
            form.record_as_saved()
    return render(request, "notifications/preferences.html", {"form": form, "saved": saved})


@no_unit_of_work
@csrf_exempt
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """Mail scanners fetch every link, so only a POST acts. Mail clients send one (RFC 8058)."""
    try:
        link = UnsubscribeLink(token)
    except BadSignature:
        raise Http404 from None
    if link.user is None:
        raise Http404
    done = ""
    if request.method == "POST" and "everything" in request.POST:
        _choose_mail(link.user, Preference.Email.NONE)
        done = "everything"
    elif request.method == "POST":
        link.mute_thread()
        done = "thread"
    return render(request, "notifications/unsubscribe.html", {"done": done})


def _choose_mail(user: Any, choice: str) -> None:
    Preference.objects.update_or_create(user_id=user.pk, defaults={"email": choice})
