"""Corrections to slides, cases and classes, which also renew the predictions, calls and embargoes that rest on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from annotations.labels.answers import label_slide
from annotations.labels.set_aside import set_labels_aside, slides_labelled_earlier
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Case, Project
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.slides.models import Slide
from coverslip.wording import listed
from coverslip_ops.catalog.label_classes import follow_classes
from studies.design.blinding import extend_embargoes
from training.predictions.calls import recompute_calls
from training.predictions.scheduling import delete_predictions, request_predictions

EARLIER_LABELS = (
    "Slides were labelled for an earlier call, and those labels may not answer the new question. "
    "Say whether they still hold: reload Classes and settings, and ask for the call there."
)


def apply_row(slide: Slide, row: ManifestRow, by: User | None) -> None:
    """Store a manifest's row for a slide, with its label. Importing a slide again is how people fill in its details."""
    _update_slide(slide, row, by)
    imported_labels = slide.labels.filter(shape=None, author=None, current=True)
    if row.label and not imported_labels.filter(answer=row.label).exists():
        label_slide(slide=slide, answer=row.label, by=None)
        record_event(by, "labelled slide", slide)


@transaction.atomic
def _update_slide(slide: Slide, row: ManifestRow, by: User | None) -> bool:
    """Returns whether its predictions were deleted, because its pixel size or stain has changed."""
    before = (slide.mpp, slide.stain)
    update_slide_from_row(slide=slide, row=row, by=by)
    extend_embargoes(slide)
    outdated = before != (slide.mpp, slide.stain)
    if outdated:
        delete_predictions(slide)
    return outdated


@transaction.atomic
def correct_slides(*, slides: list[Slide], row: ManifestRow, by: User) -> None:
    """Change case, stain or pixel size; predictions that rested on the old values are made again."""
    any_outdated = False
    for slide in slides:
        if _update_slide(slide, row, by):
            any_outdated = True
    if any_outdated:
        request_predictions(slides[0].project, parent=None)


@transaction.atomic
def join_cases(*, project: Project, case_ids: Sequence[int], by: User, name: str = "") -> Case:
    """Join the cases into one, under a name that is new or one of theirs: by default the first."""
    lock_project(project)
    chosen = list(visible(by, Case).filter(project=project, pk__in=case_ids))
    if len(chosen) != len(set(case_ids)):
        raise CoverslipError("One of the cases is not in this project.")
    if len(chosen) < 2:
        raise CoverslipError("Choose two cases or more.")
    _require_one_split(chosen)
    name = " ".join(name.split()) or chosen[0].name
    if project.cases.filter(key=name_key(name)).exclude(pk__in=case_ids).exists():
        raise CoverslipError(f"Another case is named {name}. Choose it too, or give another name.")
    slides = project.slides.filter(case__in=chosen).order_by("case", "pk")  # a new name takes the first pseudonym
    correct_slides(slides=list(slides), row=ManifestRow(case=name), by=by)
    return project.cases.get(key=name_key(name))


def _require_one_split(cases: Sequence[Case]) -> None:
    case_by_split = {case.split: case for case in cases if case.split}
    if len(case_by_split) <= 1:
        return
    conflict = listed(f"{case.name} is in {split}" for split, case in case_by_split.items())
    fixed_splits = {case.split for case in cases if case.split_fixed}
    if len(fixed_splits) > 1:
        advice = "A round has used both, so its figures flatter it. Only erasing one of them mends later rounds."
    else:
        advice = "Put them into one split first."
    raise CoverslipError(f"One patient cannot be in two splits: {conflict}. {advice}")


@contextmanager
def changing_classes(project: Project) -> Iterator[None]:
    """A transaction at whose end labels and calls follow, if it has changed the targets or any class's name."""
    classes = project.classes.values_list("id", "name", "is_target")
    with transaction.atomic():
        lock_project(project)
        project.refresh_from_db(fields=["answers"])
        made_calls = project.makes_calls
        before = set(classes.all())
        yield
        if set(classes.all()) == before:
            return
        project.refresh_from_db(fields=["question", "answers"])
        if project.classes_are_labels:
            follow_classes(project, {class_id: name for class_id, name, _ in before})
        elif made_calls and not project.makes_calls:
            set_labels_aside(project)
        elif project.makes_calls and not made_calls and slides_labelled_earlier(project).exists():
            raise CoverslipError(EARLIER_LABELS)
        for version in project.versions.filter(predictions__isnull=False).distinct():
            recompute_calls(version)
        request_predictions(project, parent=None)
