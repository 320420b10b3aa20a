"""Changing what is known about a slide, with all that rests on it."""

from dataclasses import replace

from django.db import transaction

from annotations.labels import label_slide
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.slides.importing import describe_slide
from coverslip.slides.manifest import Row
from coverslip.slides.models import Slide
from studies.blinding import extend_embargoes
from training.predictions import forget_predictions, request_predictions


def apply_row(slide: Slide, row: Row, mpp: float | None, by: User | None) -> None:
    """Also for a slide that was there already: importing it again with a manifest is how people fill in the facts."""
    _describe(slide, replace(row, mpp=row.mpp or (None if slide.mpp else mpp)), by)
    if row.label and not slide.labels.filter(shape=None, author=None, current=True, answer=row.label).exists():
        label_slide(slide=slide, answer=row.label, by=None)
        record(by, "labelled slide", slide)


@transaction.atomic
def _describe(slide: Slide, row: Row, by: User | None) -> bool:
    before = slide.mpp, slide.stain
    describe_slide(slide=slide, row=row, by=by)
    extend_embargoes(slide)
    if outdated := before != (slide.mpp, slide.stain):
        forget_predictions(slide)
    return outdated


@transaction.atomic
def correct_slides(*, slides: list[Slide], row: Row, by: User) -> None:
    """Change case, stain or pixel size; predictions that rested on the old values are made again."""
    if any([_describe(slide, row, by) for slide in slides]):  # noqa: C419 (every slide is to be changed)
        request_predictions(slides[0].project, parent=None)
