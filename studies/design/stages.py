"""Opening a study, which freezes it, and closing it, by way of the adjudicator if there are ties."""

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock
from coverslip.slides.models import Slide
from studies.design.blinding import impose_embargo, lift_embargo, note_admin
from studies.design.checklist import DraftCheck, check_draft
from studies.design.drafts import lock_draft, lock_study
from studies.design.evidence import meanings_of, opinions
from studies.design.models import UNDER_WAY, Arm, Group, Item, Stage, Study
from studies.reading.pictures import common_field, view_of
from studies.reading.voting import start_reading
from studies.reports.study_data import tied_items
from training.predictions.scheduling import pin_predictions

MOST_FINDINGS = 300
FROZEN = ["geometry", "number", "patient", "lab", "view", "truth", "seen", "model_answer", "model_score", "findings"]


@transaction.atomic
def predict_cases(*, study: Study) -> None:
    lock_draft(study)
    if study.version is None:
        raise CoverslipError("The study has no model version.")
    pin_predictions(
        study.version, list(Slide.objects.filter(pk__in=study.items.filter(teaching=False).values("slide")))
    )


@transaction.atomic
def open_study(*, study: Study, by: User | None) -> None:
    lock(study.project)
    lock_draft(study)
    review = check_draft(study)
    if review.problems:
        raise CoverslipError(" ".join(review.problems))
    _freeze_items(review)
    cases, examples = [item.pk for item in review.cases], [item.pk for item in review.examples]
    for reader in review.readers:
        reader.save(update_fields=["flags"])
        if reader.group != Group.ADJUDICATOR:
            taught = study.teach_experts or reader.group == Group.BEGINNERS
            start_reading(reader, Arm.UNAIDED, cases, examples if taught else ())
    impose_embargo(study)
    study.stage, study.opened_at, study.meanings = Stage.OPEN, timezone.now(), meanings_of(study)
    study.save()
    record(by, "opened study", study, cases=len(cases), readers=len(review.readers))


def _freeze_items(review: DraftCheck) -> None:
    study, field = review.study, common_field([item.geometry for item in review.items])
    for item in review.items:
        item.view, item.findings = view_of(item.slide, item.geometry, field), []
    if study.version:
        predict_cases(study=study)  # all is predicted by now; this keeps it
    if study.model:
        for item, opinion in opinions(study, review.cases, MOST_FINDINGS if study.second_arm else 0):
            item.model_answer, item.model_score = opinion.answer, opinion.score
            item.findings = [finding.geometry for finding in opinion.findings]
    Item.objects.bulk_update(review.items, FROZEN, batch_size=50)


@transaction.atomic
def close_study(*, study: Study, by: User | None) -> None:
    """Ends the voting. Where an adjudicator has ties to settle, the study closes only when this is called again."""
    lock_study(study)
    if study.stage not in UNDER_WAY:
        raise CoverslipError("The study is not open.")
    adjudicator = study.readers.filter(group=Group.ADJUDICATOR).first()
    if study.stage == Stage.OPEN and adjudicator and (ties := tied_items(study)):
        start_reading(adjudicator, Arm.ADJUDICATION, ties)
        study.stage = Stage.ADJUDICATING
        record(by, "sent ties to adjudicator", study, ties=len(ties))
    else:
        for reader in study.readers.all():
            note_admin(reader)
        lift_embargo(study)
        study.stage, study.closed_at = Stage.CLOSED, timezone.now()
        record(by, "closed study", study)
    study.save(update_fields=["stage", "closed_at"])
