"""Deleting the rows of slides, and all rows that depend on them."""

import uuid

from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from annotations.shapes.models import Shape
from coverslip.audit.models import Event
from coverslip.notifications.models import Notification
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Slide
from coverslip_ops.erasure.preview import StudyLoss, affected_studies
from coverslip_ops.erasure.target import ErasureTarget
from studies.design.blinding import lift_embargo
from studies.design.case_slides import items_showing
from studies.design.drafts import lock_study
from studies.design.models import Stage, Study
from studies.reading.models import Reading, Vote
from training.predictions.models import PinnedPrediction


def delete_rows(project: Project, target: ErasureTarget) -> None:
    """Call with the project locked. Whatever is not named here follows its slide by a cascade."""
    for study, loss in affected_studies(project, target):
        _remove_from_study(study, loss, target)
    slides = Slide.objects.filter(pk__in=target.slides)
    list(slides.select_for_update().values_list("pk"))  # edits that are under way end first
    _remove_guesses(project, target)
    PinnedPrediction.objects.filter(slide__in=target.slides).delete()
    Shape.objects.filter(slide__in=target.slides).delete()
    slides.delete()
    Case.objects.filter(pk__in=target.cases).delete()
    Event.objects.filter(case_id__in=target.cases, action="changed case").update(details={})


def _remove_guesses(project: Project, target: ErasureTarget) -> None:
    """Remove what cross-validations guessed about the target's slides and shapes."""
    shape_ids = Shape.objects.filter(slide__in=target.slides).values_list("pk", flat=True)
    sources = {f"slide-{pk}" for pk in target.slides}
    sources |= {f"shape-{pk}" for pk in shape_ids}
    for cross_validation in project.cross_validations.only("project", "guesses").iterator(1):
        erased_sources = sources & cross_validation.guesses.keys()
        for source in erased_sources:
            del cross_validation.guesses[source]
        if erased_sources:
            cross_validation.save(update_fields=["guesses"])


def _remove_from_study(study: Study, loss: StudyLoss, target: ErasureTarget) -> None:
    lock_study(study)
    _delete_items(study, target)
    if loss.deleted:
        lift_embargo(study)
        study.delete()
    elif study.stage != Stage.DRAFT:
        Study.objects.filter(pk=study.pk).update(erased_cases=F("erased_cases") + loss.cases)


def _delete_items(study: Study, target: ErasureTarget) -> None:
    items = items_showing(target.slides).filter(study=study)
    item_ids = set(items.values_list("pk", flat=True))
    Vote.objects.filter(item__in=items).delete()
    items.delete()
    for reading in Reading.objects.filter(reader__study=study):
        if item_ids.intersection(reading.order):
            _remove_from_reading(reading, item_ids)


def _remove_from_reading(reading: Reading, item_ids: set[int]) -> None:
    """Pages address items by position, and positions shift. The reading gets a new id, so no open page can vote."""
    order = [item_id for item_id in reading.order if item_id not in item_ids]
    examples = len(set(reading.order[: reading.examples]) - item_ids)
    handed_in_at = reading.handed_in_at
    if not handed_in_at and len(order) == examples:  # nothing is left to vote on
        handed_in_at = timezone.now()
    new_id = uuid.uuid4()
    Reading.objects.filter(pk=reading.pk).update(id=new_id, order=order, examples=examples, handed_in_at=handed_in_at)
    Vote.objects.filter(reading=reading.pk).update(reading=new_id)
    notifications = Notification.objects.filter(path=reverse("reading", args=[reading.pk]))
    notifications.update(path=reverse("reading", args=[new_id]))
