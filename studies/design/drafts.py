"""Starting a study from a published design, and changing it while it is a draft."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.projects.questions import asked_of_case
from coverslip.stats.study import NOT_CLASSIFIABLE
from studies.design.model_answers import model_vocabulary, unpin_unused_predictions
from studies.design.models import MAX_QUESTION_LENGTH, Consensus, Reference, Scale, Stage, Study, Unit
from studies.design.truth import OTHER, asks_for_main_class, default_meanings
from training.methods.data import NEGATIVE, POSITIVE

MAX_ANSWERS = 19  # with "not classifiable", one for each digit and each digit with Shift
MAIN_CLASS_QUESTION = "Which of these is there most of on this slide?"


@dataclass(frozen=True)
class Design:
    title: str
    description: str
    settings: dict[str, Any]


DESIGNS = {
    "panel": Design(
        "A panel of experts on whole slides",
        "Experts read slides in a viewer. Each of them, and the model, is scored against their consensus.",
        {},
    ),
    "screening": Design(
        "Experts and beginners against known truth",
        "Everybody sees the same fixed pictures, beginners after teaching examples. Shows the time a model would save.",
        {"locked": True, "unclassifiable": False, "reference": Reference.TRUTH, "prevalence_percent": 10},
    ),
    "objects": Design(
        "A second opinion on single objects",
        "Another expert names objects that have been classed already. Shows how experts and the model agree.",
        {"unit": Unit.SHAPES, "locked": True, "reference": Reference.OPINION, "question": "What is the marked object?"},
    ),
}


def designs_for(project: Project) -> dict[str, Design]:
    """Slides have no known truth in a project without calls."""
    if project.makes_calls:
        return DESIGNS
    return {name: DESIGNS[name] for name in ("objects", "panel")}


def lock_study(study: Study) -> None:
    """Keep other changes of the study and its votes out until this transaction ends, and read it afresh."""
    study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))


def lock_draft(study: Study) -> None:
    lock_study(study)
    if study.stage != Stage.DRAFT:
        raise CoverslipError("This study has been opened, so its design, cases and readers cannot change.")


@transaction.atomic
def create_study(*, project: Project, name: str, by: User | None, design: str = "panel") -> Study:
    if design not in designs_for(project):
        raise CoverslipError("This design needs labelled slides, and this project gives its slides no labels.")
    settings = {"question": project.question or MAIN_CLASS_QUESTION} | DESIGNS[design].settings
    study = Study(project=project, name=name, version=project.versions.filter(promoted=True).first(), **settings)
    study.answers = _object_answers(study) if study.unit == Unit.SHAPES else _slide_answers(study)
    if sorted(study.answers) == [NEGATIVE, POSITIVE]:
        study.positive = POSITIVE
    elif study.answers[1:] == [OTHER]:
        study.positive = study.answers[0]
    else:
        study.scale = Scale.NOMINAL
        study.consensus = Consensus.MAJORITY
    if study.unit == Unit.SHAPES:
        follow_class_order(study)
    study.save()
    record_event(by, "created study", study, design=design)
    return study


def follow_class_order(study: Study) -> None:
    """Where the answers are steps of a scale, such as life stages, agreement is weighted by how far apart they are."""
    ordered_names = study.project.classes.filter(ordered=True).values_list("name", flat=True)
    steps = set(ordered_names) & set(study.answers)
    if len(steps) > 2:
        study.scale = Scale.ORDINAL
        study.unordered = [answer for answer in study.answers if answer not in steps]


def _slide_answers(study: Study) -> list[str]:
    if not asks_for_main_class(study):
        return list(study.project.answers)
    names = list(default_meanings(study))
    return names if 2 <= len(names) <= MAX_ANSWERS else [*names[: MAX_ANSWERS - 1], OTHER]


def _object_answers(study: Study) -> list[str]:
    """The classes that have been drawn. Those that the model cannot name become one answer, to be fair to it."""
    drawn_class_ids = Revision.objects.live().filter(slide__project=study.project).values("shape_class")
    classes = study.project.classes.filter(provisional=False)
    drawn_classes = classes.filter(pk__in=drawn_class_ids) or classes
    drawn = [shape_class.name for shape_class in drawn_classes]
    known = model_vocabulary(study) or drawn
    answers = [name for name in drawn if name in known and name.casefold() != OTHER]
    answers = answers[: MAX_ANSWERS - 1] or known[:1]
    if answers != drawn or len(answers) < 2:
        answers.append(OTHER)
    return answers


@transaction.atomic
def update_study(*, study: Study, by: User | None, **changes: Any) -> Study:
    lock_draft(study)
    changes = {field: value for field, value in changes.items() if getattr(study, field) != value}
    if changes.keys() & {"unit", "whole_cases"} and study.items.exists():
        raise CoverslipError("The study has cases of another kind. Remove them first.")
    if "version" in changes and study.unit == Unit.FINDINGS and study.items.exists():
        raise CoverslipError("The cases are findings of the version chosen so far. Remove them first.")
    if changes.get("answers"):
        _forget_other_answers(study, changes["answers"])
    for field, value in changes.items():
        setattr(study, field, value)
    if study.unit != Unit.SLIDES:
        if changes.get("whole_cases"):
            raise CoverslipError("Only a study of whole slides can show all slides of a case.")
        study.whole_cases = False
    if "whole_cases" in changes and "question" not in changes:
        _reword_question(study)
    if study.scale != Scale.ORDINAL:
        study.unordered = []
    if study.scale == Scale.NOMINAL and study.consensus == Consensus.MEDIAN:
        study.consensus = Consensus.MAJORITY
    _validate_answers(study)
    _validate_model(study)
    if "meanings" in changes:
        _drop_default_meanings(study)
    study.save()
    unpin_unused_predictions(study.project)
    record_event(by, "changed study", study, fields=sorted(changes))
    return study


def _reword_question(study: Study) -> None:
    if study.whole_cases:
        study.question = asked_of_case(study.question)
    else:
        study.question = study.question.replace("in this case", "on this slide")[:MAX_QUESTION_LENGTH]


def _forget_other_answers(study: Study, answers: list[str]) -> None:
    """Clear whatever refers to an answer that is not among these."""
    study.meanings = {name: answer for name, answer in study.meanings.items() if not answer or answer in answers}
    study.unordered = [answer for answer in study.unordered if answer in answers]
    if study.positive not in answers:
        study.positive = ""


def _drop_default_meanings(study: Study) -> None:
    """Keep only the exceptions, so that the other meanings follow later changes of the answers."""
    defaults = default_meanings(study)
    unknown = study.meanings.keys() - defaults.keys()
    if unknown:
        raise CoverslipError(f"'{min(unknown)}' is not one of: {', '.join(defaults)}.")
    study.meanings = {name: answer for name, answer in study.meanings.items() if answer != defaults[name]}


def _validate_answers(study: Study) -> None:
    folded = [answer.casefold() for answer in study.answers]
    if not 2 <= len(folded) <= MAX_ANSWERS:
        raise CoverslipError(f"A question needs 2 to {MAX_ANSWERS} answers; this one has {len(folded)}.")
    for answer in folded:
        if folded.count(answer) > 1:
            raise CoverslipError(f"The answer '{answer}' is there twice.")
    if NOT_CLASSIFIABLE in folded:
        raise CoverslipError(f"Take '{NOT_CLASSIFIABLE}' out of the answers: it has a tick box of its own.")
    if study.scale == Scale.BINARY and len(folded) != 2:
        raise CoverslipError(f"A binary question has two answers; this one has {len(folded)}. Make it nominal.")
    for named in (study.positive, *study.unordered, *study.meanings.values()):
        if named and named not in study.answers:
            raise CoverslipError(f"'{named}' is not one of the answers: {', '.join(study.answers)}.")
    if study.positive in study.unordered:
        raise CoverslipError(f"'{study.positive}' stands outside the order, so positives cannot start there.")


def _validate_model(study: Study) -> None:
    if study.version and study.version.project_id != study.project_id:
        raise CoverslipError("There is no such model version in this project.")
    cross_validation = study.cross_validation
    if cross_validation and (cross_validation.project_id != study.project_id or not cross_validation.done):
        raise CoverslipError("There is no such finished cross-validation in this project.")


@transaction.atomic
def delete_study(*, study: Study, by: User | None) -> None:
    lock_study(study)
    if study.stage != Stage.DRAFT:
        raise CoverslipError("A study that has been opened stays on record.")
    record_event(by, "deleted study", study)
    study.delete()
    unpin_unused_predictions(study.project)
