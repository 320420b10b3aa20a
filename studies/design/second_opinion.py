"""A balanced subset of the labelled objects goes to a second expert, as a study that opens by itself.

The objects have mostly taught the model, so its answers come from folds that never saw their patient.
"""

from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project, Split
from studies.design.candidates import Candidate, Candidates
from studies.design.cases import add_sample
from studies.design.drafts import MAX_ANSWERS, create_study, follow_class_order
from studies.design.jobs import SECOND_OPINION, SecondOpinionArguments
from studies.design.models import Consensus, Scale, Stage, Study
from studies.design.readers import add_reader
from studies.design.stages import open_study
from training.evaluation.cross_validation import run_folds, start_cross_validation
from training.evaluation.models import CrossValidation
from training.methods.registry import get_method

FOLDS = 5


@transaction.atomic
def ask_second_expert(*, project: Project, by: User, count: int, username: str = "", name: str = "") -> Study:
    study = create_study(project=project, name=f"Second opinion {project.studies.count() + 1}", by=by, design="objects")
    class_names = [shape_class.name for shape_class in project.classes.filter(provisional=False)]
    study.answers = class_names[:MAX_ANSWERS]
    study.version = None
    study.scale = Scale.NOMINAL
    study.consensus = Consensus.MAJORITY
    study.positive = ""
    follow_class_order(study)
    study.save()
    add_reader(study=study, by=by, username=username, name="" if username else name)
    labelled = [candidate for candidate in Candidates(study, by) if candidate.truth]
    if len(study.answers) < 2 or not labelled:
        raise CoverslipError(
            "There is nothing to give a second opinion on. Label objects of two classes or more first."
        )
    study.cross_validation = _start_folds(study, by, count, labelled)
    if study.cross_validation:
        study.save(update_fields=["cross_validation"])
    else:  # with one patient, say, the two experts can still be compared
        _sample_and_open(study, by, count)
    return study


def _start_folds(study: Study, by: User, count: int, labelled: list[Candidate]) -> CrossValidation | None:
    """Queue the classifiers' cross-validation, which ends by opening the study. None if it cannot run."""
    classifiers = [part.name for part in get_method(study.project.method).parts if part.classifies]
    if not classifiers:
        return None
    patients = {candidate.slide.case_id for candidate in labelled if candidate.slide.case.split != Split.TEST}
    try:
        return start_cross_validation(
            project=study.project,
            by=by,
            only=classifiers,
            folds=min(FOLDS, max(2, len(patients))),
            kind=SECOND_OPINION,
            arguments={"study": study.pk, "count": count},
        )
    except CoverslipError:
        return None


def run_second_opinion(run: Run, arguments: SecondOpinionArguments) -> dict[str, Any]:
    run_folds(run)
    with run.fenced(exclusive=True):
        study = Study.objects.filter(pk=arguments["study"], stage=Stage.DRAFT).first()
        if study and study.cross_validation and not study.cross_validation.guesses:
            study.cross_validation = None  # the method's folds name no single objects, so only people are compared
            study.save(update_fields=["cross_validation"])
        if study:
            _sample_and_open(study, run.job.created_by, arguments["count"])
    return {"summary": f"{study} is open." if study else "The study has been opened or deleted meanwhile."}


def _sample_and_open(study: Study, by: User | None, count: int) -> None:
    available = sum(1 for candidate in Candidates(study, by, unseen=True) if candidate.truth)
    add_sample(study=study, count=min(count, available), by=by, balance="class")
    open_study(study=study, by=by)
