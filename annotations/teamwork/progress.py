"""How far each person and laboratory has got, and what is stuck. It counts only the slides that the viewer may see."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, Q, QuerySet

from annotations.teamwork.stuck import REASONS, stuck_filters
from annotations.teamwork.tasks import has_unapproved
from coverslip.accounts.models import User
from coverslip.projects.access import team_of, visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide

COUNTS = {"slides": Count("pk"), "given": Count("task"), "finished": Count("task__finished_at")}


@dataclass(frozen=True)
class SlideCounts:
    slides: int
    given: int
    finished: int

    @property
    def unfinished(self) -> int:
        return self.given - self.finished

    @property
    def not_given(self) -> int:
        return self.slides - self.given


@dataclass(frozen=True)
class LabProgress(SlideCounts):
    lab: str


@dataclass(frozen=True)
class PersonProgress:
    person: User
    in_team: bool
    given: int = 0
    finished: int = 0
    to_approve: int = 0
    last_finished_at: datetime | None = None

    @property
    def unfinished(self) -> int:
        return self.given - self.finished


@dataclass(frozen=True)
class StuckSlides:
    """The slides of one owner, or of nobody, that are stuck for one reason."""

    reason: str
    owner: User | None
    slides: int

    @property
    def text(self) -> str:
        return REASONS[self.reason]


def _slides(project: Project, user: User) -> QuerySet[Slide]:
    return visible(user, Slide).filter(project=project).order_by()


def total_progress(project: Project, user: User) -> SlideCounts:
    return SlideCounts(**_slides(project, user).aggregate(**COUNTS))


def lab_progress(project: Project, user: User) -> list[LabProgress]:
    rows = _slides(project, user).values("case__lab").annotate(**COUNTS).order_by("case__lab")
    return [LabProgress(*row) for row in rows.values_list(*COUNTS, "case__lab")]


def team_and_owners(project: Project) -> QuerySet[User]:
    """The team, and those who have left it and still have slides."""
    owners = project.slides.values("task__owner")
    people = User.objects.filter(Q(pk__in=team_of(project)) | Q(pk__in=owners))
    return people.order_by("first_name", "last_name", "username")


def person_progress(project: Project, user: User) -> list[PersonProgress]:
    by_owner = _slides(project, user).filter(task__isnull=False).values("task__owner")
    rows = by_owner.annotate(
        given=Count("pk"),
        finished=Count("task__finished_at"),
        to_approve=Count("pk", filter=has_unapproved(project, returned=False)),
        last_finished_at=Max("task__finished_at"),
    )
    figures = {}
    for owner_id, *values in rows.values_list("task__owner", "given", "finished", "to_approve", "last_finished_at"):
        figures[owner_id] = values
    team = set(team_of(project))
    return [PersonProgress(person, person in team, *figures.get(person.pk, ())) for person in team_and_owners(project)]


def stuck_slides(project: Project, user: User) -> list[StuckSlides]:
    people = team_and_owners(project).in_bulk()
    stuck = []
    for reason, condition in stuck_filters(project).items():
        by_owner = _slides(project, user).filter(condition).values_list("task__owner").order_by("task__owner")
        for owner_id, count in by_owner.annotate(Count("pk")):
            stuck.append(StuckSlides(reason, people.get(owner_id), count))
    return stuck
