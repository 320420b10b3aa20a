"""Connects the ids of deleted cases, which stored text still refers to, with the cases that have replaced them.

Renaming or joining a case moves its slides to another case and deletes it. The audit trail records each slide's case
at the time of every event, and so links the two.
"""

from collections.abc import Collection
from typing import Any

from coverslip.audit.models import Event
from coverslip.projects.models import Case
from coverslip.slides.models import FileNote, Slide


def remember_former_name(slide: Slide, former_case: Case) -> None:
    """Files and tables that wait to be imported may still use it, so an erasure has to know it. It is never shown."""
    FileNote.objects.create(project=slide.project, slide=slide, text=former_case.name)


def former_case_ids(slide_ids: Collection[int]) -> set[int]:
    """The cases that these slides were once in, and that no longer exist."""
    events = Event.objects.filter(slide_id__in=slide_ids, case_id__isnull=False)
    events = events.exclude(case_id__in=Case.objects.values("pk"))
    case_ids = events.order_by().values_list("case_id", flat=True).distinct()
    return set(filter(None, case_ids))


def successor_case_ids(case_ids: Collection[int]) -> dict[int, int]:
    """For each deleted case that was not erased, the case that one of its slides is in now."""
    events = Event.objects.filter(case_id__in=case_ids, slide_id__isnull=False)
    former_by_slide: list[Any] = list(events.order_by("slide_id").values_list("slide_id", "case_id").distinct())
    slide_ids = [slide_id for slide_id, _ in former_by_slide]
    current_by_slide = dict(Slide.objects.filter(pk__in=slide_ids).values_list("pk", "case"))
    successors = {}
    for slide_id, former_case_id in former_by_slide:
        if slide_id in current_by_slide:
            successors[former_case_id] = current_by_slide[slide_id]
    return successors
