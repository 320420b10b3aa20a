"""Searching the audit trail. A page costs the same however long the trail is and however far back it lies."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice

from django.db.models import Q, QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.models import Event, EventKind
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.projects.pseudonyms import as_pseudonym
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Embargo, Slide

BATCH_SIZE = 500


@dataclass(frozen=True)
class AuditTrail:
    """The events of a project or, without one, of the whole site, as `viewer` may search them."""

    viewer: User
    project: Project | None
    person: int | None = None
    kind: str = ""
    name: str = ""
    case: int | None = None
    since: date | None = None
    until: date | None = None

    def page(self, size: int, before: int | None = None) -> tuple[list[Event], int | None]:
        """The newest events that are older than the one with the id `before`, and the `before` of the next page."""
        limit = size + 1  # one more shows whether there is a next page
        queries = [query[:limit] for query in self._indexed_queries(self._in_period(before))]
        newest_first = heapq.merge(*queries, key=lambda event: (event.at, event.pk), reverse=True)
        events = list(islice(newest_first, limit))
        if len(events) <= size:
            return events, None
        return events[:size], events[size - 1].pk

    def batches(self) -> Iterator[list[Event]]:
        """All events, newest first."""
        events, before = self.page(BATCH_SIZE)
        yield events
        while before:
            events, before = self.page(BATCH_SIZE, before)
            yield events

    def _in_period(self, before: int | None) -> QuerySet[Event]:
        """The events from `since` up to the one with the id `before` or, without that, up to `until`."""
        events = Event.objects.select_related("actor").order_by("-at", "-id")
        if self.since:
            events = events.filter(at__gte=timezone.make_aware(datetime.combine(self.since, time.min)))
        last_shown = Event.objects.filter(pk=before).first() if before else None
        if last_shown:
            return events.filter(at__lte=last_shown.at).exclude(at=last_shown.at, pk__gte=last_shown.pk)
        if self.until:
            return events.filter(at__lte=timezone.make_aware(datetime.combine(self.until, time.max)))
        return events

    def _indexed_queries(self, events: QuerySet[Event]) -> list[QuerySet[Event]]:
        """The search, split into queries that each read along one index."""
        kinds = [self.kind] if self.kind else EventKind.values
        scope = Q()
        if self.project:
            scope &= Q(project_id=self.project.pk)
        if self.person:
            scope &= Q(actor=self.person)
        if not self.name and not self.case:
            return [events.filter(scope, kind=kind) for kind in kinds]
        # Negated twice, so that SQLite takes the indexes of slides and cases.
        return [events.filter(self._subject_filter()).exclude(~Q(scope, kind__in=kinds))]

    def _subject_filter(self) -> Q:
        """Matches events about the slide or case that is searched for.

        Slides that the viewer is judging blind never match, since a match would tell her which slides those are.
        """
        case_ids = self._matching_case_ids()
        matches = Q(case__in=case_ids)
        if not self.case:
            matches |= Q(name__iexact=self.name) | Q(pseudonym=as_pseudonym(self.name))
        slides = visible(self.viewer, Slide).filter(self._in_project(), matches)
        slide_ids = list(slides.values_list("pk", flat=True))
        # A slide that has moved to another case still counts for its earlier one.
        case_events = Event.objects.filter(case_id__in=case_ids).order_by()
        slide_ids += filter(None, case_events.values_list("slide_id", flat=True).distinct())
        return Q(slide_id__in=slide_ids) | Q(case_id__in=case_ids)

    def _matching_case_ids(self) -> list[int]:
        if self.case:
            hidden = Embargo.objects.filter(user=self.viewer, slide__case=self.case).exists()
            return [] if hidden else [self.case]
        named = Q(key=name_key(self.name)) | Q(pseudonym=as_pseudonym(self.name))
        cases = visible(self.viewer, Case).filter(self._in_project(), named)
        return list(cases.values_list("pk", flat=True))

    def _in_project(self) -> Q:
        return Q(project=self.project) if self.project else Q()
