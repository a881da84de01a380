"""Who hears of each notice in a batch, and why."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django.db.models import Count, Q

from notifications.host import permitted
from notifications.models import Reason, Subscription
from notifications.notices import Notice
from notifications.queries import UPSERT_SUBSCRIPTIONS, upsert

# Beyond this many for one batch, watchers are told by a job, so that other events do not wait.
MOST_WATCHERS = 3000
HANDFUL = 20
# A standing participant's subscription gives way to any choice that the user has made.
LONG_AGO = datetime.fromtimestamp(0, UTC)

Place = tuple[str, str]


@dataclass(slots=True)
class Standing:
    reason: str
    muted: bool
    changed_at: datetime


class Audiences:
    """Reads a fixed number of queries. Ask it about the notices in the order of their events."""

    def __init__(self, notices: Sequence[Notice]) -> None:
        self._threads: defaultdict[tuple[str, str, str], dict[Any, Standing]] = defaultdict(dict)
        self._ignoring: defaultdict[Place, set[Any]] = defaultdict(set)
        self._watching: defaultdict[Place, list[Any]] = defaultdict(list)
        self._changes: dict[tuple[Any, ...], Standing] = {}
        self.crowded: set[Place] = set()
        self._read(notices)
        self._allowed = permitted(
            {notice.reader(user) for notice in notices for user in self._candidates(notice)}
        )

    def of(self, notice: Notice) -> dict[Any, str]:
        """Apply the notice to its thread's subscriptions, and return each recipient's reason."""
        event, thread = notice.event, self._threads[notice.key]
        for user, reason in notice.participants.items():
            if user not in thread:
                self._subscribe(notice, user, Standing(reason, False, LONG_AGO))
        for user, reason in notice.addressed.items():
            known = thread.get(user)
            if known is None or known.changed_at < event.created_at:
                keeps_reason = known and user == event.actor_id and not known.muted
                reason_now = known.reason if known and keeps_reason else reason
                self._subscribe(notice, user, Standing(reason_now, False, event.created_at))

        reasons: dict[Any, str] = {}
        if notice.to_subscribers:
            reasons |= dict.fromkeys(self._watching[notice.key[:2]], Reason.SUBSCRIBED)
            reasons |= {user: standing.reason for user, standing in thread.items()}
        reasons |= notice.addressed
        deaf = {user for user, standing in thread.items() if standing.muted}
        deaf |= {event.actor_id, *self._ignoring[notice.key[:2]]}
        return {
            user: reason
            for user, reason in reasons.items()
            if user not in deaf and notice.reader(user) in self._allowed
        }

    def save(self) -> None:
        columns = ("workspace", "scope", "thread", "user_id", "reason", "changed_at")
        rows = ((*key, each.reason, each.changed_at) for key, each in self._changes.items())
        upsert(UPSERT_SUBSCRIPTIONS, (dict(zip(columns, row, strict=True)) for row in rows))

    def _subscribe(self, notice: Notice, user: Any, standing: Standing) -> None:
        """Mentioning an outsider must not leave them subscribed, should they ever be let in."""
        if notice.reader(user) in self._allowed:
            self._threads[notice.key][user] = self._changes[*notice.key, user] = standing

    def _candidates(self, notice: Notice) -> list[Any]:
        known = [*self._threads[notice.key], *self._watching[notice.key[:2]]]
        return [*known, *notice.participants, *notice.addressed]

    def _read(self, notices: Sequence[Notice]) -> None:
        nearby = Subscription.objects.filter(
            workspace__in={notice.event.workspace for notice in notices},
            scope__in={notice.event.scope for notice in notices},
        )
        watching = Q(thread="", muted=False)
        counts = nearby.filter(watching).values_list("workspace", "scope").annotate(Count("pk"))
        self.crowded = _too_crowded(notices, {(w, s): count for w, s, count in counts})

        wanted = nearby.filter(thread__in={"", *(notice.thread for notice in notices)})
        for workspace, scope in self.crowded:
            wanted = wanted.exclude(watching, workspace=workspace, scope=scope)
        fields = ("workspace", "scope", "thread", "user_id", "reason", "muted", "changed_at")
        for workspace, scope, thread, user, reason, muted, at in wanted.values_list(*fields):
            if thread:
                self._threads[workspace, scope, thread][user] = Standing(reason, muted, at)
            elif muted:
                self._ignoring[workspace, scope].add(user)
            else:
                self._watching[workspace, scope].append(user)


def _too_crowded(notices: Sequence[Notice], watchers: dict[Place, int]) -> set[Place]:
    """Scopes with a handful of watchers always stay in the batch, however many events it has."""
    load: defaultdict[Place, int] = defaultdict(int)
    for notice in notices:
        load[notice.key[:2]] += watchers.get(notice.key[:2], 0)
    crowded, total = set(), 0
    for place in sorted(load, key=load.__getitem__):
        total += load[place]
        if total > MOST_WATCHERS and watchers.get(place, 0) > HANDFUL:
            crowded.add(place)
    return crowded
