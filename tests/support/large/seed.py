"""A small synthetic project with every kind of row that a slide can have. All slides share one picture."""

import hashlib
import itertools
import random
import tempfile
import uuid
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from django.utils import timezone
from PIL import Image

from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job, JobState, Queue
from coverslip.projects.models import Project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from training.gallery.models import GalleryObject
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.models import Finding, Prediction
from training.review.models import ReviewItem
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import build_dataset
from training.versions.cards import build_card
from training.versions.models import ModelVersion

MARK = "c0ffee00"
"""Ends every name, hash and UUID that a copy has to change."""
SPLITS = ("train", "validation", "train", "test", "", "train", "calibration", "train", "", "train")
WIDTH = 1400
HEIGHT = 1000
VERTICES = 12
LABS = 4
PREDICTIONS_KEPT = 2
ROUNDS_WITH_JOBS = 4


@dataclass(frozen=True)
class Size:
    """The size of the seed, which the project holds `copies` times. Five slides in seven have shapes."""

    slides: int
    shapes_a_slide: int
    findings_a_prediction: int
    rounds: int
    people: int
    """Annotators, and readers of a study."""
    copies: int


class Guess(NamedTuple):
    """What a model takes a drawn shape for."""

    class_id: int
    sureness: float


def link_picture(project: Project) -> None:
    for slide in project.slides.only("project", "sha256"):
        if not slide.folder.is_symlink():
            slide.folder.symlink_to("picture")


class Seed:
    def __init__(self, project: Project, size: Size, people: list[User]) -> None:
        self.project = project
        self.size = size
        self.people = people
        self.random = random.Random(0)
        self.classes = list(project.classes.all())
        self.names_objects = get_method(project.method).names_objects

    def make(self) -> None:
        slides = self._add_slides()
        self._add_slide_labels(slides)
        link_picture(self.project)
        outlines = {}
        for index, slide in enumerate(slides):
            outlines[slide] = self._annotate(slide) if index % 7 < 5 else []
        Slide.objects.bulk_update(slides, ["edits"])
        versions = self._add_versions()
        for slide in slides:
            for version in versions[-PREDICTIONS_KEPT:]:
                self._predict(slide, version, outlines[slide], newest=version == versions[-1])
        self._add_prediction_jobs(versions[-ROUNDS_WITH_JOBS:], slides)
        self._add_view_events(slides)

    def _import_picture(self) -> dict[str, Any]:
        """Keep the files of one imported slide, and return the fields that describe them."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "picture.jpg"
            pixels = np.random.default_rng(0).integers(180, 230, (HEIGHT // 20, WIDTH // 20, 3), np.uint8)
            Image.fromarray(pixels).resize((WIDTH, HEIGHT)).save(path)
            slide = import_slide(project=self.project, source=Source(path), row=ManifestRow(mpp=0.25), by=None)[0]
        slide.folder.rename(slide.folder.with_name("picture"))
        fields = {name: getattr(slide, name) for name in ("pixels_file", "width", "height", "bounds", "mpp", "stain")}
        slide.delete()
        slide.case.delete()
        return fields

    def _add_slides(self) -> list[Slide]:
        """Two slides for each case."""
        picture_fields = self._import_picture()
        slides = []
        for index in range(self.size.slides):
            case_number = index // 2
            case_name = f"case {case_number:03} {MARK}"
            case_fields = {
                "name": case_name,
                "split": SPLITS[case_number % len(SPLITS)],
                "lab": f"Laboratory {case_number % LABS + 1}",
                "scanner": "Scanner",
            }
            case, _ = self.project.cases.get_or_create(key=case_name, defaults=case_fields)
            digest = _marked(hashlib.sha256(str(index).encode()).hexdigest())
            label = ("positive", "negative", "")[index % 3]
            name = f"{index:03} {MARK}"
            slides.append(
                self.project.slides.create(case=case, name=name, sha256=digest, label=label, **picture_fields)
            )
        return slides

    def _add_slide_labels(self, slides: list[Slide]) -> None:
        labels = []
        for slide in slides:
            if slide.label:
                labels += [Label(slide=slide, author=user, answer=slide.label) for user in self.people[:2]]
        Label.objects.bulk_create(labels)

    def _random_outline(self, radius: float = 12) -> tuple[dict[str, Any], dict[str, float]]:
        """Its geometry and its bounding box."""
        x = self.random.uniform(radius, WIDTH - radius)
        y = self.random.uniform(radius, HEIGHT - radius)
        angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
        points = np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])
        ring = points.round(1).tolist()
        box = {"x0": x - radius, "y0": y - radius, "x1": x + radius, "y1": y + radius}
        return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}, box

    def _random_class_id(self) -> int:
        """Half are of the first class that is final, as one target or stage is the commonest by far."""
        if self.random.random() < 0.5:
            return next(shape_class.pk for shape_class in self.classes if not shape_class.provisional)
        return self.random.choice(self.classes).pk

    def _annotate(self, slide: Slide) -> list[Shape]:
        """Add one reviewed region and many outlines, and return the outlines. Every tenth is edited and labelled."""
        shapes = []
        revisions = []
        labels = []
        for index in range(self.size.shapes_a_slide):
            author = self.random.choice(self.people)
            shape = Shape(id=uuid.UUID(_marked(uuid.uuid4().hex)), slide=slide, author=author)
            shapes.append(shape)
            is_outline = index > 0
            class_id = self._random_class_id() if is_outline else None
            versions = 2 if index % 10 == 1 else 1
            for version in range(1, versions + 1):
                slide.edits += 1
                geometry, _ = self._random_outline(radius=12 if is_outline else 200)
                revision = Revision(
                    shape=shape,
                    slide=slide,
                    kind=ShapeKind.OUTLINE if is_outline else ShapeKind.REVIEWED,
                    shape_class_id=class_id,
                    geometry=geometry,
                    editor=author,
                    version=version,
                    current=version == versions,
                    sequence=slide.edits,
                )
                revisions.append(revision)
            if versions > 1:
                labels.append(Label(slide=slide, shape=shape, author=author, answer="class", shape_class_id=class_id))
        Shape.objects.bulk_create(shapes)
        Revision.objects.bulk_create(revisions)
        Label.objects.bulk_create(labels)
        return shapes[1:]

    def _add_versions(self) -> list[ModelVersion]:
        """Rounds are really planned, but nothing trains. The last but one version is promoted."""
        round_ = start_round(project=self.project, by=None, preset="quick")
        card = build_card(round_, build_dataset(round_.snapshot, self.project))
        job = round_.job
        versions = []
        for number in range(1, self.size.rounds + 1):
            job.state = JobState.DONE
            job.title = f"Round {number}"
            job.finished_at = timezone.now()
            job.save()
            round_.number = number
            round_.job = job
            round_.save()
            promoted = number == self.size.rounds - 1
            version = self.project.versions.create(
                round_id=round_.pk,
                number=number,
                card=card,
                evaluation=Evaluation([]),
                promoted=promoted,
                promoted_at=timezone.now() if promoted else None,
                has_call_rule=True,
            )
            versions.append(version)
            # Without their keys, they are saved as new rows the next time.
            job.pk = None
            round_.pk = None
        return versions

    def _predict(self, slide: Slide, version: ModelVersion, outlines: list[Shape], *, newest: bool) -> None:
        findings = self._random_findings(version)
        clear_findings = [finding for finding in findings if not finding.faint]
        guesses = {}
        if self.names_objects:
            guesses = {shape: Guess(self._random_class_id(), self.random.random()) for shape in outlines}
        highest_score = 0.4 if slide.label == "negative" else 1
        score = self.random.random() * highest_score
        counts = Counter(finding.shape_class_id for finding in clear_findings)
        prediction = Prediction.objects.create(
            slide=slide,
            version=version,
            scale=1,
            levels=3,
            regions=1,
            regions_done=1,
            score=score,
            call="positive" if score > 0.3 else "negative",
            named={str(shape.pk): list(guess) for shape, guess in guesses.items()},
            counts={shape_class.name: counts[shape_class.pk] for shape_class in self.classes},
        )
        prediction.folder.mkdir(parents=True)
        record_checksums(prediction.folder)
        for finding in findings:
            finding.prediction = prediction
        Finding.objects.bulk_create(findings)
        if newest and slide.case.split in ("train", ""):
            _add_review_items(slide, version, clear_findings[:40])
        if newest and self.names_objects:
            _add_gallery_objects(slide, version, guesses, clear_findings)

    def _random_findings(self, version: ModelVersion) -> list[Finding]:
        """They are not saved yet. Every tenth is faint."""
        findings = []
        for index in range(self.size.findings_a_prediction):
            geometry, box = self._random_outline()
            class_id = self._random_class_id() if self.names_objects else version.target_ids[0]
            score = self.random.random()
            faint = index % 10 == 9
            findings.append(
                Finding(region=0, geometry=geometry, shape_class_id=class_id, score=score, faint=faint, **box)
            )
        return findings

    def _add_prediction_jobs(self, versions: list[ModelVersion], slides: list[Slide]) -> None:
        jobs = []
        for version, slide in itertools.product(versions, slides):
            job = Job(
                project=self.project,
                kind=PREDICT_SLIDE.name,
                queue=Queue.PREDICT,
                state=JobState.DONE,
                title=f"Version {version.number} on {slide.reference}",
                parent=version.round.job if version.round else None,
                arguments={"version": version.pk, "slide": slide.pk},
                merge_key=f"predict:{version.pk}:{slide.pk}:{MARK}",
            )
            jobs.append(job)
        Job.objects.bulk_create(jobs)

    def _add_view_events(self, slides: list[Slide]) -> None:
        events = []
        for slide, user in itertools.product(slides, self.people):
            event = Event(
                kind="viewed",
                slide_id=slide.pk,
                case_id=slide.case_id,
                actor=user,
                project_id=self.project.pk,
                action="viewed slide",
                subject_type="slide",
                subject_id=slide.pk,
            )
            events.append(event)
        Event.objects.bulk_create(events)


def _marked(digits: str) -> str:
    return digits[: -len(MARK)] + MARK


def _add_review_items(slide: Slide, version: ModelVersion, findings: list[Finding]) -> None:
    items = []
    for index, finding in enumerate(findings):
        item = ReviewItem(
            slide=slide,
            version=version,
            kind=ReviewItem.Kind.PLACE if index % 4 == 0 else ReviewItem.Kind.FINDING,
            rank=index // 4,
            reason="The model is unsure here.",
            worth=finding.score,
            geometry=finding.geometry,
            edits=slide.edits,
            proposals=[{"class_id": finding.shape_class_id, "score": finding.score, "geometry": finding.geometry}],
        )
        items.append(item)
    ReviewItem.objects.bulk_create(items)


def _add_gallery_objects(
    slide: Slide, version: ModelVersion, guesses: dict[Shape, Guess], findings: list[Finding]
) -> None:
    """One for each drawn shape, and one for each finding that is taken to lie on none of them."""
    new_object = partial(GalleryObject, slide=slide, version=version.number, edits=slide.edits)
    objects = []
    for shape, guess in guesses.items():
        objects.append(new_object(shape=shape, shape_class_id=guess.class_id, sureness=guess.sureness))
    for finding in findings[len(guesses) // 2 :]:
        objects.append(
            new_object(geometry=finding.geometry, shape_class_id=finding.shape_class_id, sureness=finding.score)
        )
    GalleryObject.objects.bulk_create(objects)
