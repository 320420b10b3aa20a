"""A small synthetic project with every kind of row that a slide can have. All slides share one picture."""

import hashlib
import random
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from django.utils import timezone
from PIL import Image

from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job, Queue, State
from coverslip.projects.models import Project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import Row
from coverslip.slides.models import Slide
from training.gallery.models import GalleryObject
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.models import Finding, Prediction
from training.review.models import ReviewItem
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import dataset_of
from training.versions.cards import build_card
from training.versions.models import ModelVersion

MARK = "c0ffee00"
"""Ends every name, hash and UUID that a copy has to change."""
SPLITS = ("train", "validation", "train", "test", "", "train", "calibration", "train", "", "train")
WIDTH, HEIGHT, VERTICES, LABS = 1400, 1000, 12, 4
PREDICTIONS_KEPT, ROUNDS_WITH_JOBS = 2, 4


@dataclass(frozen=True)
class Size:
    """Of the seed, which is then there `copies` times. Five slides in seven have shapes."""

    slides: int
    shapes_a_slide: int
    findings_a_prediction: int
    rounds: int
    people: int
    """Annotators, and readers of a study."""
    copies: int


def link_picture(project: Project) -> None:
    for slide in project.slides.only("project", "sha256"):
        if not slide.folder.is_symlink():
            slide.folder.symlink_to("picture")


class Seed:
    def __init__(self, project: Project, size: Size, people: list[User]) -> None:
        self.project, self.size, self.people, self.random = project, size, people, random.Random(0)
        self.classes = list(project.classes.all())
        self.names_objects = get_method(project.method).names_objects

    def make(self) -> None:
        slides = self._slides()
        link_picture(self.project)
        shapes = {slide: self._annotate(slide) if at % 7 < 5 else [] for at, slide in enumerate(slides)}
        Slide.objects.bulk_update(slides, ["edits"])
        versions = self._versions()
        for slide in slides:
            for version in versions[-PREDICTIONS_KEPT:]:
                self._predict(slide, version, shapes[slide], newest=version == versions[-1])
        Job.objects.bulk_create(
            Job(
                project=self.project, kind=PREDICT_SLIDE.name, queue=Queue.PREDICT, state=State.DONE, title=slide.name,
                parent=version.round.job if version.round else None,
                arguments={"version": version.pk, "slide": slide.pk},
                merge_key=f"predict:{version.pk}:{slide.pk}:{MARK}",
            )
            for version in versions[-ROUNDS_WITH_JOBS:]
            for slide in slides
        )  # fmt: skip
        Event.objects.bulk_create(
            Event(
                kind="viewed",
                slide_id=slide.pk,
                case_id=slide.case_id,
                actor=user,
                project_id=self.project.pk,
                action="viewed slide",
                subject_type="slide",
                subject_id=slide.pk,
            )
            for slide in slides
            for user in self.people
        )

    def _slides(self) -> list[Slide]:
        with tempfile.TemporaryDirectory() as folder:
            pixels = np.random.default_rng(0).integers(180, 230, (HEIGHT // 20, WIDTH // 20, 3), np.uint8)
            Image.fromarray(pixels).resize((WIDTH, HEIGHT)).save(path := Path(folder) / "picture.jpg")
            real = import_slide(project=self.project, source=Source(path), row=Row(mpp=0.25), by=None)[0]
        real.folder.rename(real.folder.with_name("picture"))
        alike = {name: getattr(real, name) for name in ("pixels_file", "width", "height", "bounds", "mpp", "stain")}
        real.delete()
        real.case.delete()
        slides = []
        for at in range(self.size.slides):
            name, split = f"case {at // 2:03} {MARK}", SPLITS[at // 2 % len(SPLITS)]
            about = {"name": name, "split": split, "lab": f"Laboratory {at // 2 % LABS + 1}", "scanner": "Scanner"}
            case = self.project.cases.get_or_create(key=name, defaults=about)[0]
            digest = hashlib.sha256(str(at).encode()).hexdigest()[: -len(MARK)] + MARK
            label = ("positive", "negative", "")[at % 3]
            slides.append(
                self.project.slides.create(case=case, name=f"{at:03} {MARK}", sha256=digest, label=label, **alike)
            )
        Label.objects.bulk_create(
            Label(slide=slide, author=user, answer=slide.label)
            for slide in slides
            if slide.label
            for user in self.people[:2]
        )
        return slides

    def _outline(self, radius: float = 12) -> tuple[dict[str, Any], dict[str, float]]:
        x, y = self.random.uniform(radius, WIDTH - radius), self.random.uniform(radius, HEIGHT - radius)
        turns = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
        ring = np.round(np.column_stack([x + radius * np.cos(turns), y + radius * np.sin(turns)]), 1).tolist()
        box = {"x0": x - radius, "y0": y - radius, "x1": x + radius, "y1": y + radius}
        return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}, box

    def _class(self) -> int:
        """Half are of the first class that is final, as one target or stage is the commonest by far."""
        usual = next(each for each in self.classes if not each.provisional)
        return (usual if self.random.random() < 0.5 else self.random.choice(self.classes)).pk

    def _annotate(self, slide: Slide) -> list[Shape]:
        """One reviewed region and many outlines, of which every tenth has been edited and has a label."""
        shapes, revisions, labels = [], list[Revision](), []
        for at in range(self.size.shapes_a_slide):
            by = self.random.choice(self.people)
            shapes.append(shape := Shape(id=uuid.UUID(uuid.uuid4().hex[: -len(MARK)] + MARK), slide=slide, author=by))
            state: dict[str, Any] = (
                {"kind": ShapeKind.OUTLINE, "shape_class_id": self._class()} if at else {"kind": ShapeKind.REVIEWED}
            )
            versions = 2 if at % 10 == 1 else 1
            for version in range(1, versions + 1):
                slide.edits += 1
                geometry = self._outline(12 if at else 200)[0]
                own = {"version": version, "current": version == versions, "sequence": slide.edits}
                revisions.append(Revision(shape=shape, slide=slide, geometry=geometry, editor=by, **own, **state))
            if versions > 1:
                labels.append(
                    Label(slide=slide, shape=shape, author=by, answer="class", shape_class_id=state["shape_class_id"])
                )
        Shape.objects.bulk_create(shapes)
        Revision.objects.bulk_create(revisions)
        Label.objects.bulk_create(labels)
        return shapes[1:]

    def _versions(self) -> list[ModelVersion]:
        """Rounds are really planned, but nothing trains. The last but one version is promoted."""
        versions, unscored = [], Evaluation([])
        this = start_round(project=self.project, by=None, preset="quick")
        card, job = build_card(this, dataset_of(this.snapshot, self.project)), this.job
        for number in range(1, self.size.rounds + 1):
            job.state, job.title, job.finished_at = State.DONE, f"Round {number}", timezone.now()
            job.save()
            this.number, this.job = number, job
            this.save()
            promoted = number == self.size.rounds - 1
            state = {"promoted": promoted, "promoted_at": timezone.now() if promoted else None, "has_call_rule": True}
            versions.append(
                self.project.versions.create(round_id=this.pk, number=number, card=card, evaluation=unscored, **state)
            )
            job.pk = this.pk = None
        return versions

    def _predict(self, slide: Slide, version: ModelVersion, shapes: list[Shape], *, newest: bool) -> None:
        findings, names = [], {each.pk: each.name for each in self.classes}
        for at in range(self.size.findings_a_prediction):
            geometry, box = self._outline()
            class_id = self._class() if self.names_objects else version.target_ids[0]
            own = {"shape_class_id": class_id, "score": self.random.random(), "faint": at % 10 == 9}
            findings.append(Finding(region=0, geometry=geometry, **own, **box))
        clear = [each for each in findings if not each.faint]
        named = {shape: (self._class(), self.random.random()) for shape in shapes if self.names_objects}
        score = self.random.random() * (0.4 if slide.label == "negative" else 1)
        prediction = Prediction.objects.create(
            slide=slide, version=version, scale=1, levels=3, regions=1, regions_done=1, score=score,
            call="positive" if score > 0.3 else "negative", named={str(key.pk): each for key, each in named.items()},
            counts={name: sum(each.shape_class_id == pk for each in clear) for pk, name in names.items()},
        )  # fmt: skip
        for each in findings:
            each.prediction = prediction
        Finding.objects.bulk_create(findings)
        if not newest:
            return
        if slide.case.split in ("train", ""):
            ReviewItem.objects.bulk_create(
                ReviewItem(
                    slide=slide, version=version, kind=ReviewItem.Kind.FINDING if at % 4 else ReviewItem.Kind.PLACE,
                    rank=at // 4,
                    reason="The model is unsure here.", worth=each.score, geometry=each.geometry, edits=slide.edits,
                    proposals=[{"class_id": each.shape_class_id, "score": each.score, "geometry": each.geometry}],
                )
                for at, each in enumerate(clear[:40])
            )  # fmt: skip
        if self.names_objects:
            seen = {"slide": slide, "version": version.number, "edits": slide.edits}
            drawn = [
                GalleryObject(shape=shape, shape_class_id=pk, sureness=sure, **seen)
                for shape, (pk, sure) in named.items()
            ]
            loose = [
                GalleryObject(geometry=each.geometry, shape_class_id=each.shape_class_id, sureness=each.score, **seen)
                for each in clear[len(drawn) // 2 :]
            ]
            GalleryObject.objects.bulk_create([*drawn, *loose])
