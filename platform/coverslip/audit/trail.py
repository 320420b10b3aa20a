"""Finding events. A page costs the same however long the trail is and however far back it lies."""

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
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Embargo, Slide

BATCH = 500


@dataclass(frozen=True)
class Trail:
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
        rows = Event.objects.select_related("actor").order_by("-at", "-id")
        if self.since:
            rows = rows.filter(at__gte=timezone.make_aware(datetime.combine(self.since, time.min)))
        if before and (last := Event.objects.filter(pk=before).first()):
            rows = rows.filter(at__lte=last.at).exclude(at=last.at, pk__gte=before)
        elif self.until:
            rows = rows.filter(at__lte=timezone.make_aware(datetime.combine(self.until, time.max)))
        strands = [strand[: size + 1] for strand in self._strands(rows)]
        found = list(islice(heapq.merge(*strands, key=lambda each: (each.at, each.pk), reverse=True), size + 1))
        return found[:size], found[size - 1].pk if found[size:] else None

    def batches(self) -> Iterator[list[Event]]:
        events, before = self.page(BATCH)
        yield events
        while before:
            events, before = self.page(BATCH, before)
            yield events

    def _strands(self, rows: QuerySet[Event]) -> list[QuerySet[Event]]:
        """Queries that each read along one index."""
        kinds = [self.kind] if self.kind else EventKind.values
        narrowed = Q(project_id=self.project.pk) if self.project else Q()
        narrowed &= Q(actor=self.person) if self.person else Q()
        if not self.name and not self.case:
            return [rows.filter(narrowed, kind=kind) for kind in kinds]
        # Negated twice, so that SQLite takes the indexes of slides and cases.
        return [rows.filter(self._about()).exclude(~Q(narrowed, kind__in=kinds))]

    def _about(self) -> Q:
        """Whoever judges a slide blind finds nothing by its name, which would tell her that it is among hers."""
        scope = {"project": self.project} if self.project else {}
        slides, cases = visible(self.viewer, Slide).filter(**scope), visible(self.viewer, Case).filter(**scope)
        if self.case:
            hidden = Embargo.objects.filter(user=self.viewer, slide__case=self.case).exists()
            case_ids, named = [self.case] * (not hidden), Q(pk=None)
        else:
            case_ids = list(cases.filter(key=name_key(self.name)).values_list("pk", flat=True))
            named = Q(name__iexact=self.name)
        slide_ids = list(slides.filter(named | Q(case__in=case_ids)).values_list("pk", flat=True))
        once_its_own = Event.objects.filter(case_id__in=case_ids).order_by()
        slide_ids += filter(None, once_its_own.values_list("slide_id", flat=True).distinct())
        return Q(slide_id__in=slide_ids) | Q(case_id__in=case_ids)
