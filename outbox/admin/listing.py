"""A list page that opens quickly among millions of rows, with no index that would slow the worker.

It never counts, and pages by id. Unfinished rows come from their partial indexes. Otherwise it
walks back through the ids for a bounded time, and says how far it got.
"""

from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import Any

from django.contrib.admin.views.main import ChangeList
from django.db import OperationalError
from django.db.models import QuerySet
from django.http import HttpRequest

from outbox._operations.criteria import VIEWS, Criteria
from outbox._operations.workspace_names import labels_of
from outbox._queue.tables import PLANNER
from outbox.admin.filters import criteria_of
from outbox.capabilities import OPERATE

PAGE = 100
MOST_BY_INDEX = 20_000
FIRST_WINDOW, LARGEST_WINDOW = 5_000, 200_000
SECONDS = 0.15
LARGEST_ID = 2**63 - 1
CLOCK_ORDER_SLACK = timedelta(minutes=1)  # Ids follow the order of creation, but not exactly.


class RowList(ChangeList):
    def __init__(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        before = request.GET.get("before", "")
        self.before = int(before) if before.isdecimal() and len(before) < 19 else LARGEST_ID
        self.older: int | None = None  # Where the next page starts, if there is one.
        self.gave_up_at: Any = None  # The time back to which an unfinished search has looked.
        super().__init__(request, *args, **kwargs)

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        for parameters in (self.params, self.filter_params):
            parameters.pop("before", None)  # So that changing a filter starts from the top.
        return criteria_of(request).apply(super().get_queryset(request, exclude_parameters))

    def get_results(self, request: HttpRequest) -> None:
        criteria, rows = criteria_of(request), self.queryset.order_by()
        ids = self._by_index(rows, criteria)
        if ids is None:
            ids = self._by_walking(rows, criteria)
        if len(ids) > PAGE:
            self.older, self.gave_up_at = ids[PAGE - 1], None
        wanted = ids[:PAGE]
        if criteria.searched_id and self.before == LARGEST_ID:
            wanted.append(criteria.searched_id)

        self.result_list = list(
            rows.filter(pk__in=wanted).defer("payload", "errors").order_by("-pk")
        )
        labels = labels_of(row.workspace for row in self.result_list)
        for row in self.result_list:
            row.workspace_label = labels[row.workspace]
        self.result_count = len(self.result_list)
        self.full_result_count = self.result_count  # Hides a total that we do not know.
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.show_admin_actions = bool(self.result_list)

    def _by_index(self, rows: QuerySet[Any], criteria: Criteria) -> list[int] | None:
        """Return None if there are so many that walking will soon meet a pageful."""
        if criteria.state in ("", "processed"):
            return None
        tuning = PLANNER | {"statement_timeout": f"{SECONDS}s"}
        with suppress(OperationalError), OPERATE(using=rows.db, tuning=tuning):
            ids: list[int] = []
            for branch in VIEWS[criteria.state]:
                ids += rows.filter(branch).values_list("pk", flat=True)[: MOST_BY_INDEX - len(ids)]
            if len(ids) < MOST_BY_INDEX:
                return sorted((pk for pk in ids if pk < self.before), reverse=True)
        return None

    def _by_walking(self, rows: QuerySet[Any], criteria: Criteria) -> list[int]:
        everything = self.root_queryset.order_by("-pk").values_list("pk", "created_at")
        ids: list[int] = []
        before, window, until = self.before, FIRST_WINDOW, monotonic() + SECONDS
        with OPERATE(using=rows.db, tuning=PLANNER | {"enable_sort": "off"}):
            while len(ids) <= PAGE and (top := everything.filter(pk__lt=before).first()):
                top_id, created_at = top
                if criteria.since and created_at < criteria.since - CLOCK_ORDER_SLACK:
                    break
                if monotonic() > until:
                    self.older, self.gave_up_at = before, created_at
                    break
                before, window = top_id - window, min(window * 4, LARGEST_WINDOW)
                found = rows.filter(pk__range=(before, top_id)).order_by("-pk")
                ids += found.values_list("pk", flat=True)[: PAGE + 1 - len(ids)]
        return ids
