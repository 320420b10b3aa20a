"""Where classes are the labels of images, the labels follow when a class is renamed or deleted."""

from collections.abc import Mapping

from annotations.labels.models import Label
from coverslip.errors import CoverslipError
from coverslip.projects.classes import check_label_name
from coverslip.projects.models import Project
from coverslip.wording import counted


def follow_classes(project: Project, former_names: Mapping[int, str]) -> None:
    """`former_names` are the names of its classes before the change, by id. Call with the project locked."""
    names = dict(project.classes.values_list("id", "name"))
    for class_id, former in former_names.items():
        if former not in project.answers or names.get(class_id) == former:
            continue
        _refuse_if_known(project, former)
        list(project.slides.select_for_update().values("pk"))  # waits for a label that is being stored
        if class_id in names:
            _rename_label(project, former, names[class_id])
        else:
            _remove_label(project, former)
        project.save(update_fields=["answers"])


def _refuse_if_known(project: Project, label: str) -> None:
    answer_lists = [
        *project.versions.values_list("card__answers", flat=True),
        *project.rounds.values_list("snapshot__asked__answers", flat=True),
        *project.studies.values_list("answers", flat=True),
    ]
    if any(label in answers for answers in answer_lists if answers):
        raise CoverslipError(
            f"{label} has to stay as it is: a round or a study has used it, and their results know the label by "
            "this name. You can add a class with another name, and label the images with that."
        )


def _rename_label(project: Project, former: str, name: str) -> None:
    check_label_name(name)
    project.answers = [name if answer == former else answer for answer in project.answers]
    project.slides.filter(label=former).update(label=name)
    Label.objects.filter(slide__project=project, shape=None, answer=former).update(answer=name)


def _remove_label(project: Project, label: str) -> None:
    labelled = project.slides.filter(labels__shape=None, labels__current=True, labels__answer=label).distinct()
    if count := labelled.count():
        raise CoverslipError(f"{label} is the label of {counted(count, 'image')}, so it stays. You can rename it.")
    project.answers = [answer for answer in project.answers if answer != label]
