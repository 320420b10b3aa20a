"""How far a new project has come on its way to a model that somebody has corrected."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from annotations.shapes.models import Revision
from coverslip.projects.models import Project, Split
from training.methods.registry import get_method
from training.splits.assignment import CASES_TO_MEASURE


@dataclass(frozen=True)
class FirstSteps:
    """`cases` counts those with something to learn from, up to `cases_wanted`. `teaching` is how that gets there."""

    slides: bool
    colleagues: bool
    cases: int
    trained: bool
    teaching: str
    cases_wanted: int = CASES_TO_MEASURE

    @property
    def taught(self) -> bool:
        return self.trained or self.cases >= self.cases_wanted

    @property
    def next(self) -> str:
        return "correct" if self.trained else "train" if self.taught else "teach" if self.slides else "slides"


def first_steps(project: Project) -> FirstSteps | None:
    """None once a second version has learnt from labels."""
    trained = project.versions.exclude(round__effort=0)[:2].count()
    if trained > 1:
        return None
    method = get_method(project.method)
    drawn = Exists(Revision.objects.live().filter(slide=OuterRef("pk")))
    taught = project.slides.filter(Q(label__in=project.answers) if method.scores_slides else drawn)
    cases = taught.exclude(case__split=Split.TEST).order_by().values("case").distinct()
    return FirstSteps(
        slides=project.slides.exists(),
        colleagues=project.memberships.count() > 1,
        cases=cases[:CASES_TO_MEASURE].count(),
        trained=bool(trained),
        teaching=method.annotation_style,
    )
