"""A balanced subset of the labelled objects goes to a second expert, as a study that opens by itself.

The objects have mostly taught the model, so its answers come from folds that never saw their patient.
"""

from contextlib import suppress
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project, Split
from studies.design.candidates import Candidates
from studies.design.cases import add_sample
from studies.design.drafts import MOST_ANSWERS, create_study, follow_class_order
from studies.design.jobs import SECOND_OPINION, SecondOpinionArguments
from studies.design.models import Consensus, Scale, Stage, Study
from studies.design.readers import add_reader
from studies.design.stages import open_study
from training.evaluation.cross_validation import carry_out, start_cross_validation
from training.methods.registry import get_method

FOLDS = 5


@transaction.atomic
def ask_second_expert(*, project: Project, by: User, count: int, username: str = "", name: str = "") -> Study:
    study = create_study(project=project, name=f"Second opinion {project.studies.count() + 1}", by=by, design="objects")
    study.answers = [each.name for each in project.classes.filter(provisional=False)][:MOST_ANSWERS]
    study.version, study.scale, study.consensus, study.positive = None, Scale.NOMINAL, Consensus.MAJORITY, ""
    follow_class_order(study)
    study.save()
    add_reader(study=study, by=by, username=username, name="" if username else name)
    labelled = [each for each in Candidates(study, by) if each.truth]
    if len(study.answers) < 2 or not labelled:
        raise CoverslipError(
            "There is nothing to give a second opinion on. Label objects of two classes or more first."
        )
    classifiers = [part.name for part in get_method(project.method).parts if part.classifies]
    patients = len({each.slide.case_id for each in labelled if each.slide.case.split != Split.TEST})
    if classifiers:
        with suppress(CoverslipError):
            study.cross_validation = start_cross_validation(
                project=project, by=by, only=classifiers, folds=min(FOLDS, max(2, patients)),
                kind=SECOND_OPINION, arguments={"study": study.pk, "count": count},
            )  # fmt: skip
    if study.cross_validation:
        study.save(update_fields=["cross_validation"])
    else:  # with one patient, say, the two experts can still be compared
        _sample_and_open(study, by, count)
    return study


def run_second_opinion(run: Run, arguments: SecondOpinionArguments) -> dict[str, Any]:
    carry_out(run)
    with run.fenced(exclusive=True):
        if study := Study.objects.filter(pk=arguments["study"], stage=Stage.DRAFT).first():
            _sample_and_open(study, run.job.created_by, arguments["count"])
    return {"summary": f"{study} is open." if study else "The study has been opened or deleted meanwhile."}


def _sample_and_open(study: Study, by: User | None, count: int) -> None:
    available = sum(bool(each.truth) for each in Candidates(study, by, unseen=True))
    add_sample(study=study, count=min(count, available), by=by, balance="class")
    open_study(study=study, by=by)
