"""A case's known truth, and which of the study's answers each of the project's labels or classes stands for."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotations.labels.answers import case_label, majority_answer
from annotations.labels.models import Label
from annotations.shapes.models import SUGGESTED_ORIGINS, Revision
from coverslip.slides.models import Slide
from studies.design.case_slides import slide_ids_by_case
from studies.design.models import Reference, Scale, Study, Unit
from training.gallery.source import ids_from_keys
from training.methods.data import NEGATIVE, POSITIVE

BACKGROUND = "background"  # where the model finds nothing; no class can have this name
OTHER = "other"  # an answer of this name stands for all that no other answer names
Slides = Collection[int] | QuerySet[Slide]


def asks_for_main_class(study: Study) -> bool:
    """Slides have no labels in a project without calls. What its model can say of one is which class predominates."""
    return study.unit == Unit.SLIDES and not study.project.makes_calls


def answer_meanings(study: Study) -> dict[str, str]:
    """For each of the project's labels or classes, the answer that it stands for, or an empty string."""
    return {name: study.meanings.get(name, default) for name, default in default_meanings(study).items()}


def default_meanings(study: Study) -> dict[str, str]:
    """The meanings that hold unless the admin changes them: the answer of the same name, or else what follows."""
    is_target = _project_names(study)
    answers = {answer.casefold(): answer for answer in study.answers}
    implied = _binary_meanings(study, is_target)
    meanings = {}
    for name in is_target:
        fallback = implied.get(name, answers.get(OTHER, ""))
        meanings[name] = answers.get(name.casefold(), fallback)
    return meanings


def _project_names(study: Study) -> dict[str, bool]:
    """The project's labels or, in a study of objects, its classes, each with whether it is a target."""
    if asks_for_main_class(study):
        return dict.fromkeys(study.project.classes.learnt().values_list("name", flat=True), False)
    if study.unit == Unit.SLIDES:
        return {label: label == POSITIVE for label in study.project.answers}
    is_target = dict(study.project.classes.values_list("name", "is_target"))
    is_target[BACKGROUND] = False
    return is_target


def _binary_meanings(study: Study, is_target: dict[str, bool]) -> dict[str, str]:
    """The answer that plainly follows for each name from a binary question. Empty if nothing does."""
    if study.scale != Scale.BINARY or not study.positive:
        return {}
    positive = study.positive
    negative = next(answer for answer in study.answers if answer != positive)
    names = {name.casefold() for name in is_target}
    # "Is this serum? Yes or no" is binary too, so a target is the positive answer only if that is called so.
    asks_for_targets = study.unit != Unit.SLIDES and positive.casefold() == POSITIVE
    if asks_for_targets or names == {POSITIVE, NEGATIVE}:
        return {name: positive if target else negative for name, target in is_target.items()}
    if positive.casefold() in names and negative.casefold() not in names:
        return dict.fromkeys(is_target, negative)
    return {}


def known_truths(study: Study, slides: Slides, only: Collection[str] | None = None) -> dict[str, str]:
    """By source, the known answer of everything on these slides, or at least of the sources in `only`.

    Whatever was decided with a prediction in view is no truth. It counts where labels are merely one expert's opinion.
    """
    unassisted_only = study.reference != Reference.OPINION
    names = {}
    if study.whole_cases and study.project.makes_calls:
        names = _case_labels(study, unassisted_only)
    elif study.unit == Unit.SLIDES and study.project.makes_calls:
        names = _slide_labels(slides, unassisted_only)
    elif study.unit == Unit.SHAPES:
        names = _shape_classes(slides, only, unassisted_only)
    meanings = answer_meanings(study)
    return {source: meanings[name] for source, name in names.items() if meanings.get(name)}


def _slide_labels(slides: Slides, unassisted_only: bool) -> dict[str, str]:
    labels = Label.objects.filter(slide__in=slides, shape=None, current=True, approved=True)
    if unassisted_only:
        labels = labels.filter(assisted=False)
    answers_by_slide = defaultdict(list)
    for slide_id, answer in labels.values_list("slide", "answer"):
        answers_by_slide[slide_id].append(answer)
    return {f"slide-{slide_id}": majority_answer(answers) for slide_id, answers in answers_by_slide.items()}


def _case_labels(study: Study, unassisted_only: bool) -> dict[str, str]:
    """The label of each slide's whole case."""
    slide_labels = _slide_labels(study.project.slides.all(), unassisted_only)
    labels: dict[str, str] = {}
    for slide_ids in slide_ids_by_case(study).values():
        sources = [f"slide-{slide_id}" for slide_id in slide_ids]
        labels |= dict.fromkeys(sources, case_label(slide_labels.get(source, "") for source in sources))
    return labels


def _shape_classes(slides: Slides, only: Collection[str] | None, unassisted_only: bool) -> dict[str, str]:
    shapes = Revision.objects.live().filter(slide__in=slides, tied__isnull=True).exclude(shape_class__provisional=True)
    if only is not None:
        shapes = shapes.filter(shape__in=ids_from_keys(only, "shape"))
    if unassisted_only:
        assisted_labels = Label.objects.filter(shape=OuterRef("shape"), current=True, assisted=True)
        came_from_model = Q(shape__origin__in=SUGGESTED_ORIGINS)
        shapes = shapes.exclude(came_from_model | Exists(assisted_labels))
    return {f"shape-{shape_id}": name for shape_id, name in shapes.values_list("shape", "shape_class__name")}
