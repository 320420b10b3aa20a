"""The checklist that leads a new project to its first corrected model."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from annotations.shapes.models import Revision
from coverslip.projects.models import Project, Split
from training.methods.registry import get_method
from training.splits.assignment import MIN_CASES_FOR_VALIDATION


@dataclass(frozen=True)
class FirstSteps:
    """Which steps are done."""

    slides: bool
    colleagues: bool
    cases: int
    """The cases with something to learn from, counted up to `cases_wanted`."""
    trained: bool
    teaching: str
    """The method's `annotation_style`."""
    cases_wanted: int = MIN_CASES_FOR_VALIDATION

    @property
    def taught(self) -> bool:
        return self.trained or self.cases >= self.cases_wanted

    @property
    def next(self) -> str:
        if self.trained:
            return "correct"
        if self.taught:
            return "train"
        return "teach" if self.slides else "slides"


def first_steps(project: Project) -> FirstSteps | None:
    """The project's checklist, or None once a second version has learnt from labels. Automatic drafts do not count."""
    drafts = Q(round__automatic=True, promoted_at=None)
    trained = project.versions.exclude(round__effort=0).exclude(drafts)[:2].count()
    if trained > 1:
        return None
    method = get_method(project.method)
    if method.scores_slides:
        taught = project.slides.filter(label__in=project.answers)
    else:
        taught = project.slides.filter(Exists(Revision.objects.live().filter(slide=OuterRef("pk"))))
    cases = taught.exclude(case__split=Split.TEST).order_by().values("case").distinct()
    return FirstSteps(
        slides=project.slides.exists(),
        colleagues=project.memberships.count() > 1,
        cases=cases[:MIN_CASES_FOR_VALIDATION].count(),
        trained=bool(trained),
        teaching=method.annotation_style,
    )
