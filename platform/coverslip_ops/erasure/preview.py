"""What an erasure takes and changes. Its sentences name no case or slide, so they can stay on record."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Min, Q

from annotations.labels.models import Label
from annotations.shapes.models import Shape
from coverslip.audit.models import Event, EventKind
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed
from coverslip_ops.erasure.target import Target
from coverslip_ops.erasure.work import arrivals_of, trainings_on
from studies.design.models import UNDER_WAY, Stage, Study
from studies.reading.models import Vote
from training.predictions.models import Prediction


@dataclass(frozen=True)
class VersionUse:
    id: int
    number: int
    promoted: bool
    use: str


@dataclass(frozen=True)
class StudyLoss:
    id: int
    name: str
    cases: int
    deleted: bool


@dataclass(frozen=True)
class Preview:
    """`goes` counts rows. `models`, `changes` and `remains` are sentences."""

    goes: dict[str, int]
    versions: list[VersionUse]
    studies: list[StudyLoss]
    models: str
    changes: list[str]
    remains: list[str]

    @property
    def amount(self) -> str:
        return ", ".join(counted(count, noun) for noun, count in self.goes.items() if count or noun == "slide")

    @property
    def notes(self) -> list[str]:
        return [self.models, *self.changes, *self.remains]


def preview_of(project: Project, target: Target) -> Preview:
    on_them = Q(slide__in=target.slides)
    goes = {
        "slide": len(target.slides),
        "shape": Shape.objects.filter(on_them).count(),
        "label": Label.objects.filter(on_them, current=True).count(),
        "prediction": Prediction.objects.filter(on_them).count(),
        "vote": Vote.objects.filter(item__slide__in=target.slides, current=True).count(),
    }
    versions = [
        VersionUse(each.pk, each.number, each.promoted, use)
        for each in project.versions.order_by("number").only("project", "number", "promoted", "card").iterator(20)
        if (use := target.use_by(each.card))
    ]
    studies = studies_losing(project, target)
    changes = [_on_study(study, loss) for study, loss in studies]
    changes += [f"{each} was using it, and is stopped." for each in trainings_on(project, target, active=True)]
    if downloads := project.jobs.filter(result__has_key="download").count():
        changes.append(f"Exports may hold it, so the project loses {counted(downloads, 'file')} kept for download.")
    remains = _remains(project, target)
    return Preview(goes, versions, [loss for _, loss in studies], _on_models(versions), changes, remains)


def studies_losing(project: Project, target: Target) -> list[tuple[Study, StudyLoss]]:
    """A study that has been opened cannot do without any case at all."""
    theirs, is_case = Q(items__slide__in=target.slides), Q(items__teaching=False)
    studies = project.studies.annotate(
        touched=Count("items", filter=theirs),
        lost=Count("items", filter=theirs & is_case),
        left=Count("items", filter=is_case) - Count("items", filter=theirs & is_case),
    )
    return [
        (each, StudyLoss(each.pk, each.name, each.lost, each.stage != Stage.DRAFT and not each.left))
        for each in studies.filter(touched__gt=0).order_by("pk")
    ]


def _on_study(study: Study, loss: StudyLoss) -> str:
    if loss.deleted:
        return f"The study “{study}” has no other case, and is deleted."
    said = f"The study “{study}” loses {counted(loss.cases, 'case') if loss.cases else 'its teaching examples of it'}."
    if loss.cases and study.stage != Stage.DRAFT:
        said += " Its figures leave the votes on it out, and its report says so."
    if study.stage in UNDER_WAY:
        said += " Whoever is reading just now has to open the study again."
    return said


def _on_models(versions: list[VersionUse]) -> str:
    by_use = defaultdict(list)
    for each in versions:
        by_use[each.use].append(f"{each.number}{' (promoted)' * each.promoted}")
    said = [
        f"Versions {', '.join(numbers)} {use.replace('was', 'were')} it."
        if numbers[1:]
        else f"Version {numbers[0]} {use} it."
        for use, numbers in by_use.items()
    ]
    return " ".join(said) or "No model learnt from it or was tuned on it."


def _remains(project: Project, target: Target) -> list[str]:
    slides, remains = Slide.objects.filter(pk__in=target.slides), []
    if arrivals_of(project, target) or any(_is_linked(each) for each in slides):
        where = listed(each.path for each in project.folders.all()) or "where it was imported from"
        remains.append(f"The laboratory’s own file is left alone. Delete it yourself: {where}.")
    since = slides.aggregate(first=Min("created_at", default=project.created_at))["first"]
    exports = Event.objects.filter(project_id=project.pk, kind=EventKind.EXPORTED, at__gte=since)
    if exports.exists():
        remains.append("Exports were made after it came in. The audit says by whom; their copies are out of reach.")
    return [*remains, "Backups keep it until they are deleted."]


def _is_linked(slide: Slide) -> bool:
    return any(path.is_symlink() for path in (slide.folder / "original").rglob("*"))
