"""Answers about similar places, which become ordinary shapes where they say what lies there."""

import uuid
from typing import Any
from uuid import UUID

from django.db import transaction

from annotations.shapes.editing import Opinion, fit_to_slide, lock_slide, save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Origin, Revision
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from training.assist.models import PlaceAnswer, Verdict
from training.assist.similar.scope import require_searched
from training.assist.similar.settled import Annotations
from training.methods.sameness import SLIP_PX

ANNOTATED = "This place has been annotated in the meantime, so your answer was not stored."
CHANGED = "The shape has been changed or labelled since, so it stays. Open the slide to delete it."


@transaction.atomic
def answer_place(
    *,
    slide: Slide,
    answer_id: UUID,
    by: User,
    verdict: str,
    class_id: int,
    search: str,
    x: float,
    y: float,
    kind: str,
    geometry: Any,
) -> PlaceAnswer:
    """Store an answer, or take it back. Sending it again changes nothing, even after it has been taken back.

    A place that is only not of this class gets no shape: it may be an object of another, and so is no background.
    """
    lock_project(slide.project)
    lock_slide(slide)
    stored = PlaceAnswer.objects.filter(pk=answer_id).first()
    if stored:
        if stored.slide_id != slide.pk or stored.author_id != by.pk:
            raise CoverslipError("This id is taken. Make a new one for each answer.")
        if verdict == Verdict.UNDONE:
            _undo(stored)
        return stored
    if not slide.project.classes.filter(pk=class_id).exists():
        raise CoverslipError("The class is not in this project any more.")
    if verdict != Verdict.UNDONE:
        require_searched(slide)
    answer = PlaceAnswer(
        id=answer_id, slide=slide, shape_class_id=class_id, author=by, search=search, x=x, y=y, verdict=verdict
    )
    if verdict in (Verdict.ACCEPT, Verdict.BACKGROUND):
        answer.shape = _store_shape(answer, kind, geometry).shape
    answer.save(force_insert=True)
    record_exposure(by, [slide.pk])
    return answer


def _store_shape(answer: PlaceAnswer, kind: str, geometry: Any) -> Revision:
    area = fit_to_slide(from_geojson(geometry), kind, answer.slide)
    if not area.area:
        area = area.buffer(SLIP_PX)
    if Annotations(answer.slide_id, answer.shape_class_id).cover(area, area.area):
        raise CoverslipError(ANNOTATED)
    is_accepted = answer.verdict == Verdict.ACCEPT
    return save_shape(
        slide=answer.slide,
        shape_id=uuid.uuid4(),
        base_version=0,
        kind=kind,
        geometry=geometry,
        by=answer.author,
        class_id=answer.shape_class_id if is_accepted else None,
        origin=Origin.SIMILAR if is_accepted else Origin.REJECTED,
    )


def _undo(answer: PlaceAnswer) -> None:
    if answer.verdict == Verdict.UNDONE:
        return
    revision = Revision.objects.drawn().filter(shape=answer.shape).first() if answer.shape else None
    if revision and (revision.version > 1 or not _delete(revision, answer.author)):
        raise CoverslipError(CHANGED)
    answer.verdict = Verdict.UNDONE
    answer.save(update_fields=["verdict"])


def _delete(revision: Revision, by: User) -> bool:
    """False if the shape stays, because a colleague has labelled it."""
    result = save_shape(
        slide=revision.slide,
        shape_id=revision.shape_id,
        base_version=revision.version,
        kind=revision.kind,
        geometry=revision.geometry,
        class_id=revision.shape_class_id,
        by=by,
        deleted=True,
        opinion=Opinion.UNDONE,
    )
    return result.deleted
