"""Opening a study, which freezes it, and closing it, by way of the adjudicator if there are ties."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.slides.windows import current_windows
from coverslip.wording import listed
from studies.design.blinding import flag_if_admin, impose_embargo, lift_embargo
from studies.design.case_slides import slides_of
from studies.design.checklist import DraftCheck, check_draft
from studies.design.drafts import lock_draft, lock_study
from studies.design.model_answers import model_answers
from studies.design.models import UNDER_WAY, Arm, Group, Item, ItemSlide, Stage, Study
from studies.design.reminders import announce_reading
from studies.design.truth import answer_meanings
from studies.reading.models import Reading
from studies.reading.pictures import common_field_px, initial_view
from studies.reading.voting import start_reading
from studies.reports.study_data import tied_items
from training.predictions.scheduling import pin_predictions

MAX_FINDINGS = 300
FROZEN_FIELDS = [
    "geometry",
    "number",
    "patient",
    "lab",
    "view",
    "truth",
    "seen",
    "model_answer",
    "model_score",
    "findings",
]


@transaction.atomic
def predict_cases(*, study: Study) -> None:
    lock_draft(study)
    if study.version is None:
        raise CoverslipError("The study has no model version.")
    slides = slides_of(study, study.items.filter(teaching=False))
    pin_predictions(study.version, list(slides))


@transaction.atomic
def open_study(*, study: Study, by: User | None) -> None:
    lock_project(study.project)
    lock_draft(study)
    check = check_draft(study)
    if check.problems:
        raise CoverslipError(" ".join(check.problems))
    _freeze_items(check)
    case_ids = [item.pk for item in check.cases]
    example_ids = [item.pk for item in check.examples]
    for reader in check.readers:
        reader.save(update_fields=["flags"])
        if reader.group != Group.ADJUDICATOR:
            taught = study.teach_experts or reader.group == Group.BEGINNERS
            start_reading(reader, Arm.UNAIDED, case_ids, example_ids if taught else ())
            announce_reading(reader, Arm.UNAIDED, by)
    impose_embargo(study)
    study.stage = Stage.OPEN
    study.opened_at = timezone.now()
    study.meanings = answer_meanings(study)
    study.windows = current_windows(study.project)
    study.save()
    record_event(by, "opened study", study, cases=len(case_ids), readers=len(check.readers))


def _freeze_items(check: DraftCheck) -> None:
    """Store all that readers and the report need of each item, so that later work in the project cannot change it."""
    study = check.study
    field = common_field_px([item.geometry for item in check.items])
    findings = defaultdict(list)
    if study.version:
        predict_cases(study=study)  # all is predicted by now; this keeps it
    if study.model:
        max_findings = MAX_FINDINGS if study.second_arm else 0
        for item, model_answer in model_answers(study, check.cases, max_findings):
            item.model_answer = model_answer.answer
            item.model_score = model_answer.score
            for finding in model_answer.findings:
                findings[item.pk, finding.prediction.slide_id].append(finding.geometry)
    shown = []
    for item in check.items:
        item.view = initial_view(item.slide, item.geometry, field)
        item.findings = [] if study.whole_cases else findings[item.pk, item.slide_id]
        for slide in check.slides[item.pk] if study.whole_cases else ():
            on_slide = findings[item.pk, slide.pk]
            shown.append(ItemSlide(item=item, slide=slide, stain=slide.stain, view=slide.bounds, findings=on_slide))
    Item.objects.bulk_update(check.items, FROZEN_FIELDS, batch_size=50)
    ItemSlide.objects.bulk_create(shown, batch_size=50)


def second_arm_warning(study: Study, readings: Sequence[Reading]) -> str:
    """What closing now would do to the second arm. It is empty if it would do nothing."""
    if not study.second_arm or study.stage != Stage.OPEN:
        return ""
    second = [reading for reading in readings if reading.arm == Arm.ASSISTED]
    if all(reading.state == "waiting" for reading in second):
        return "Closing cancels the second arm, which has not begun for anybody."
    finished = {reading.reader_id for reading in second if reading.handed_in_at}
    first = [reading for reading in readings if reading.arm == Arm.UNAIDED]
    unfinished = [reading.reader.name for reading in first if reading.reader_id not in finished]
    return f"Closing cancels the rest of the second arm for {listed(unfinished)}." if unfinished else ""


@transaction.atomic
def close_study(*, study: Study, by: User | None) -> None:
    """Ends the voting. Where an adjudicator has ties to settle, the study closes only when this is called again."""
    lock_study(study)
    if study.stage not in UNDER_WAY:
        raise CoverslipError("The study is not open.")
    adjudicator = study.readers.filter(group=Group.ADJUDICATOR).first()
    ties = tied_items(study) if adjudicator and study.stage == Stage.OPEN else []
    if adjudicator and ties:
        start_reading(adjudicator, Arm.ADJUDICATION, ties)
        announce_reading(adjudicator, Arm.ADJUDICATION, by)
        study.stage = Stage.ADJUDICATING
        record_event(by, "sent ties to adjudicator", study, ties=len(ties))
    else:
        for reader in study.readers.all():
            flag_if_admin(reader)
        lift_embargo(study)
        study.stage = Stage.CLOSED
        study.closed_at = timezone.now()
        record_event(by, "closed study", study)
    study.save(update_fields=["stage", "closed_at"])
