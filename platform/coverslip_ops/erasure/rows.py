"""Deleting the rows of slides, and all rows that rest on them."""

import uuid

from django.db.models import F
from django.utils import timezone

from annotations.shapes.models import Shape
from coverslip.audit.models import Event
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Slide
from coverslip_ops.erasure.preview import studies_losing
from coverslip_ops.erasure.target import Target
from studies.design.blinding import lift_embargo
from studies.design.drafts import lock_study
from studies.design.models import Stage, Study
from studies.reading.models import Reading, Vote
from training.predictions.models import PinnedPrediction


def delete_rows(project: Project, target: Target) -> None:
    """Call with the project locked. Whatever is not named here follows its slide by a cascade."""
    for study, loss in studies_losing(project, target):
        lock_study(study)
        _take_out(study, target)
        if loss.deleted:
            lift_embargo(study)
            study.delete()
        elif study.stage != Stage.DRAFT:
            Study.objects.filter(pk=study.pk).update(erased_cases=F("erased_cases") + loss.cases)
    slides = Slide.objects.filter(pk__in=target.slides)
    list(slides.select_for_update().values_list("pk"))  # edits that are under way end first
    shapes = Shape.objects.filter(slide__in=target.slides)
    sources = {f"slide-{pk}" for pk in target.slides} | {f"shape-{pk}" for pk in shapes.values_list("pk", flat=True)}
    for tried in project.cross_validations.only("project", "guesses").iterator(1):
        if sources & tried.guesses.keys():
            tried.guesses = {source: guess for source, guess in tried.guesses.items() if source not in sources}
            tried.save(update_fields=["guesses"])
    PinnedPrediction.objects.filter(slide__in=target.slides).delete()
    shapes.delete()
    slides.delete()
    Case.objects.filter(pk__in=target.cases).delete()
    Event.objects.filter(case_id__in=target.cases, action="changed case").update(details={})


def _take_out(study: Study, target: Target) -> None:
    items = study.items.filter(slide__in=target.slides)
    gone = set(items.values_list("pk", flat=True))
    Vote.objects.filter(item__in=items).delete()
    items.delete()
    for reading in Reading.objects.filter(reader__study=study):
        if gone.intersection(reading.order):
            _shorten(reading, gone)


def _shorten(reading: Reading, gone: set[int]) -> None:
    """Votes and pictures go by place, and places shift. Under a new id, no open page can vote on the wrong case."""
    order = [each for each in reading.order if each not in gone]
    examples, renewed = len(set(reading.order[: reading.examples]) - gone), uuid.uuid4()
    over = reading.handed_in_at or (timezone.now() if len(order) == examples else None)
    Reading.objects.filter(pk=reading.pk).update(id=renewed, order=order, examples=examples, handed_in_at=over)
    Vote.objects.filter(reading=reading.pk).update(reading=renewed)
