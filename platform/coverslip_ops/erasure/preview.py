"""What an erasure would delete and change. Its sentences name no case or slide, so they can stay on record."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Min, Q

from annotations.import_export.models import ImportState
from annotations.labels.models import Label
from annotations.notes.models import Note
from annotations.shapes.models import Shape
from coverslip.audit.models import Event, EventKind
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed
from coverslip_ops.erasure.affected_jobs import unfinished_trainings
from coverslip_ops.erasure.incoming_files import find_arrivals
from coverslip_ops.erasure.mentions import ERASED_FILES
from coverslip_ops.erasure.target import ErasureTarget
from studies.design.case_slides import items_showing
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
class ErasurePreview:
    """`goes` counts rows. `models`, `changes` and `remains` are sentences."""

    goes: dict[str, int]
    versions: list[VersionUse]
    studies: list[StudyLoss]
    models: str
    changes: list[str]
    remains: list[str]

    @property
    def amount(self) -> str:
        """As in "1 slide, 20 shapes". Slides are named even if there are none."""
        counts = []
        for noun, count in self.goes.items():
            if count or noun == "slide":
                counts.append(counted(count, noun))
        return ", ".join(counts)

    @property
    def notes(self) -> list[str]:
        return [self.models, *self.changes, *self.remains]


def preview_erasure(project: Project, target: ErasureTarget) -> ErasurePreview:
    row_counts = _count_rows(target)
    versions = _versions_using(project, target)
    studies = affected_studies(project, target)
    changes = [_describe_study_loss(study, loss) for study, loss in studies]
    for training in unfinished_trainings(project, target, active=True):
        changes.append(f"{training} was using it, and is stopped.")
    downloads = project.jobs.filter(result__has_key="download").count()
    if downloads:
        changes.append(f"Exports may hold it, so the project loses {counted(downloads, 'file')} kept for download.")
    if project.file_notes.filter(slide=None).exists():
        changes.append("Past jobs lose what they say about files that belong to no slide, as those may be about it.")
    if project.annotation_imports.filter(state=ImportState.PENDING).exclude(title=ERASED_FILES).exists():
        changes.append("An unsaved import of annotations goes if it names it, or has a file that fits no slide.")
    return ErasurePreview(
        goes=row_counts,
        versions=versions,
        studies=[loss for _, loss in studies],
        models=_describe_versions(versions),
        changes=changes,
        remains=_describe_remaining_copies(project, target),
    )


def _count_rows(target: ErasureTarget) -> dict[str, int]:
    notes = Note.objects.filter(Q(slide__in=target.slides) | Q(case__in=target.cases))
    return {
        "slide": len(target.slides),
        "shape": Shape.objects.filter(slide__in=target.slides).count(),
        "label": Label.objects.filter(slide__in=target.slides, current=True).count(),
        "note": notes.filter(deleted=False).count(),
        "prediction": Prediction.objects.filter(slide__in=target.slides).count(),
        "vote": Vote.objects.filter(item__in=items_showing(target.slides), current=True).count(),
    }


def _versions_using(project: Project, target: ErasureTarget) -> list[VersionUse]:
    uses = []
    for version in project.versions.order_by("number").only("project", "number", "promoted", "card").iterator(20):
        use = target.use_by(version.card)
        if use:
            uses.append(VersionUse(version.pk, version.number, version.promoted, use))
    return uses


def affected_studies(project: Project, target: ErasureTarget) -> list[tuple[Study, StudyLoss]]:
    """The studies that show the target. One that has been opened is deleted if it has no other case."""
    on_target = Q(items__in=items_showing(target.slides))
    is_case = Q(items__teaching=False)
    studies = project.studies.annotate(
        items_lost=Count("items", filter=on_target),
        cases_lost=Count("items", filter=on_target & is_case),
        cases_before=Count("items", filter=is_case),
    )
    losses: list[tuple[Study, StudyLoss]] = []
    for study in studies.filter(items_lost__gt=0).order_by("pk"):
        deleted = study.stage != Stage.DRAFT and study.cases_lost == study.cases_before
        losses.append((study, StudyLoss(study.pk, study.name, study.cases_lost, deleted)))
    return losses


def _describe_study_loss(study: Study, loss: StudyLoss) -> str:
    if loss.deleted:
        return f"The study “{study}” has no other case, and is deleted."
    lost = counted(loss.cases, "case") if loss.cases else "its teaching examples of it"
    text = f"The study “{study}” loses {lost}."
    if loss.cases and study.stage != Stage.DRAFT:
        text += " Its figures leave the votes on it out, and its report says so."
    if study.stage in UNDER_WAY:
        text += " Whoever is reading just now has to open the study again."
    return text


def _describe_versions(versions: list[VersionUse]) -> str:
    if not versions:
        return "No model learnt from it or was tuned on it."
    numbers_by_use = defaultdict(list)
    for version in versions:
        number = f"{version.number} (promoted)" if version.promoted else str(version.number)
        numbers_by_use[version.use].append(number)
    sentences = []
    for use, numbers in numbers_by_use.items():
        if len(numbers) > 1:
            sentences.append(f"Versions {', '.join(numbers)} {use.replace('was', 'were')} it.")
        else:
            sentences.append(f"Version {numbers[0]} {use} it.")
    return " ".join(sentences)


def _describe_remaining_copies(project: Project, target: ErasureTarget) -> list[str]:
    slides = Slide.objects.filter(pk__in=target.slides)
    sentences = []
    if find_arrivals(project, target) or any(map(_was_imported_in_place, slides)):
        where = listed(folder.path for folder in project.folders.all()) or "where it was imported from"
        sentences.append(f"The laboratory’s own file is left alone. Delete it yourself: {where}.")
    imported_at = slides.aggregate(first=Min("created_at", default=project.created_at))["first"]
    if Event.objects.filter(project_id=project.pk, kind=EventKind.EXPORTED, at__gte=imported_at).exists():
        sentences.append("Exports were made after it came in. The audit says by whom; their copies are out of reach.")
    sentences.append("A backup keeps it until the next one into the same folder. A restore erases it again.")
    return sentences


def _was_imported_in_place(slide: Slide) -> bool:
    return any(path.is_symlink() for path in (slide.folder / "original").rglob("*"))
