"""The labels of slides while a project makes no call. They are kept, but no slide shows one."""

from collections import defaultdict

from django.db.models import QuerySet

from annotations.labels.answers import majority_answer
from annotations.labels.models import Label
from coverslip.projects.models import Project
from coverslip.slides.models import Slide


def _standing_labels(project: Project) -> QuerySet[Label]:
    return Label.objects.filter(slide__project=project, shape=None, current=True).exclude(answer="")


def set_labels_aside(project: Project) -> None:
    project.slides.update(label="")  # all of them, so as to wait for a label that is being stored


def slides_labelled_earlier(project: Project) -> QuerySet[Slide]:
    """The slides whose labels are set aside."""
    return project.slides.filter(label="", pk__in=_standing_labels(project).values("slide"))


def restore_labels(project: Project) -> None:
    answers_by_slide = defaultdict(list)
    for slide_id, answer in _standing_labels(project).filter(approved=True).values_list("slide", "answer"):
        answers_by_slide[slide_id].append(answer)
    slides = [Slide(pk=pk, label=majority_answer(answers)) for pk, answers in answers_by_slide.items()]
    Slide.objects.bulk_update(slides, ["label"], batch_size=500)


def withdraw_labels(project: Project) -> None:
    """They stay in the history."""
    _standing_labels(project).update(current=False)
