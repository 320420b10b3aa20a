"""What a project's classes are to live help: objects in the tissue, or stretches of it."""

from dataclasses import dataclass

from coverslip.projects.models import Project
from training.methods.registry import get_method


@dataclass(frozen=True)
class Subject:
    """`class_ids` are the learnt classes, in the order of the preview's scores. All others count as background.

    The `rare_ids` among them are things that lie in the tissue, and the rest are stretches of it. With `objects`,
    they are counted, so two that touch are told apart.
    """

    class_ids: tuple[int, ...]
    rare_ids: frozenset[int]
    objects: bool

    @property
    def is_rare(self) -> list[bool]:
        """For each of the `class_ids`."""
        return [pk in self.rare_ids for pk in self.class_ids]

    @property
    def finest_scale(self) -> float:
        """Small cells gain from being enlarged, whereas tissue would lose its surroundings."""
        return 0.5 if self.objects else 1.0


def subject_of(project: Project) -> Subject:
    style = get_method(project.method).annotation_style
    objects = style in ("count", "mark")
    is_target = dict(project.classes.learnt().values_list("id", "is_target"))
    if style == "paint":
        rare_ids = []
    elif objects:
        rare_ids = list(is_target)
    else:
        rare_ids = [pk for pk in is_target if is_target[pk]]
    return Subject(tuple(is_target), frozenset(rare_ids), objects)
