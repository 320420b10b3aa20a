"""A whole synthetic project: the multiplied seed, and then what spans many slides."""

import json
import random
import uuid
from dataclasses import asdict, replace
from typing import Any

import shapely
from django.conf import settings
from PIL import Image

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Assignment, Layer
from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.import_export.previews import start_preview
from annotations.labels.models import Label
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.accounts.passwords import issue_reset_link
from coverslip.jobs.models import Job, State
from coverslip.jobs.runner import Run, claim
from coverslip.projects.lifecycle import create_project
from coverslip.projects.members import invite
from coverslip.projects.models import Project, Role, Split
from coverslip.slides.folders import allow_folder
from coverslip.slides.uploads import begin_upload
from coverslip.stats.estimates import pooled_ratio
from studies.design.cases import add_cases
from studies.design.drafts import create_study, update_study
from studies.design.models import Study, Unit
from studies.design.readers import add_reader, issue_link
from studies.design.stages import close_study, open_study
from studies.reading.models import Vote
from tests.support.large.copying import multiply
from tests.support.large.seed import Seed, Size, link_picture
from training.measurements.count_cache import refresh_object_counts
from training.methods.results import Evaluation, Metric, Mistake, Table
from training.predictions.models import Finding
from training.rounds.snapshots import dataset_of, take_snapshot
from training.versions.cards import build_card

Names = dict[str, dict[str, Any]]
"""For each word before `<pk>` in a route, and each other placeholder: what to fill in, by a word on what it is."""


def fill(name: str, template: str, size: Size) -> Names:
    project = create_project(name=name, template=template, by=None)
    Project.objects.filter(pk=project.pk).update(synthetic=True)
    roles = {"admin": Role.ADMIN, "reader": Role.READER, "annotator": Role.ANNOTATOR}
    roles |= {f"annotator {number}": Role.ANNOTATOR for number in range(2, size.people + 1)}
    people = {who: User.objects.create(username=f"{name} {who}") for who in roles}
    for who, role in roles.items():
        project.memberships.create(user=people[who], role=role)
    admin, reader, *annotators = people.values()
    Seed(project, size, annotators).make()
    refresh_object_counts(project, project.slides.all())
    multiply(project, size.copies)
    link_picture(project)
    names = _rounds(project) | _studies(project, size, admin, reader) | _assignments(project, size, admin, annotators)
    names |= _small_things(project, admin)
    names["walkers"] = {who: people[who].pk for who in ("admin", "annotator", "reader")}
    names["walkers"]["site admin"] = User.objects.create(username=f"{name} site admin", is_superuser=True).pk
    for slide in project.slides.filter(case__split=Split.TRAIN).order_by("-id")[: size.copies]:
        _draw(slide, annotators[0], kind="reviewed")  # since its prediction
    refresh_object_counts(project, project.slides.all())
    return json.loads(json.dumps(names, default=str))


def _draw(slide: Any, by: User, shift: int = 0, **how: Any) -> uuid.UUID:
    box = to_geojson(shapely.box(100 + shift, 100, 600 + shift, 500))
    return save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, geometry=box, by=by, **how).shape_id


def _work(project: Project) -> None:
    while job := claim(project.jobs.all()):
        Run(job).execute()


def _rounds(project: Project) -> Names:
    """Snapshots, cards and evaluations grow with the project, and are read by many pages."""
    project.cases.exclude(split="").update(split_fixed=True)
    latest = {"last_revision": Revision.objects.latest("id").pk, "last_label": Label.objects.latest("id").pk}
    project.rounds.update(snapshot=(snapshot := take_snapshot(project)), **latest)
    version, slide = (
        project.versions.get(promoted=True),
        project.slides.exclude(label="").filter(edits__gt=0).earliest("id"),
    )
    assert version.round
    card = build_card(version.round, dataset_of(snapshot, project))
    card = replace(card, call_rule=replace(card.call_rule, threshold=0.3))
    cases = sorted({entry.case for entry in snapshot.slides if entry.split == Split.VALIDATION})
    counts = {case: (70 + at % 20, 100) for at, case in enumerate(cases)}
    table = Table("Cases", "", ["Case", "Dice"], [[case, "0.80"] for case in cases], by_case=True)
    metric = Metric("dice", "Dice", pooled_ratio(counts, undefined="no cases"), counts=counts)
    evaluation = Evaluation([metric], [table], [Mistake(slide.pk, "Missed", "missed.png", 1, 1)])
    project.versions.update(
        card=card, evaluation=evaluation, gate_scores={"key": {"dice": counts}}, verdict="Synthetic."
    )
    Job.objects.filter(round__project=project).update(result={"summary": "Synthetic.", "tables": [asdict(table)]})
    (version.folder / "pictures").mkdir(parents=True)
    Image.new("RGB", (256, 256)).save(version.folder / "pictures" / "missed.png")
    export = project.jobs.create(kind="export", title="Export", state=State.DONE, result={"download": "export.zip"})
    export.folder.mkdir(parents=True)
    (export.folder / "export.zip").touch()
    tried = project.cross_validations.create(
        number=1, job=project.jobs.create(kind="cross-validate", title="Folds", state=State.DONE), done=True,
        method=project.method, request={"preset": "quick"}, design={"folds": 5, "repeats": 1}, parts={},
        snapshot=snapshot, evaluation=evaluation,
    )  # fmt: skip
    return {
        "projects": {"": project.pk},
        "slides": {"": slide.pk},
        "cases": {"": slide.case_id},
        "shapes": {"": Revision.objects.classed().filter(slide=slide).earliest("id").shape_id},
        "predictions": {"": slide.predictions.get(version=version).pk},
        "rounds": {"": version.round.pk},
        "versions": {"": version.pk},
        "cross-validations": {"": tried.pk},
        "jobs": {"round": version.round.job_id, "export": export.pk},
        "project-imports": {"": project.jobs.create(kind="import-project", title="Import", state=State.DONE).pk},
    }


def _studies(project: Project, size: Size, admin: User, reader: User) -> Names:
    """A closed, an open and a draft study of the labelled test slides, and drafts of shapes and of findings."""
    slides = project.slides.filter(case__split=Split.TEST).exclude(label="").order_by("id")
    version, chance = project.versions.get(promoted=True), random.Random(0)
    outlines = Revision.objects.classed().filter(slide__in=slides).order_by("id").values_list("shape", flat=True)
    findings = Finding.objects.filter(prediction__slide__in=slides, prediction__version=version, faint=False)

    def drafted(unit: str, ids: Any, design: str) -> Study:
        study = create_study(project=project, name=f"Study {project.studies.count() + 1}", design=design, by=admin)
        update_study(study=study, by=admin, unit=unit, version=version)
        add_cases(study=study, sources=[f"{unit.removesuffix('s')}-{pk}" for pk in ids[: 2 * size.copies]], by=admin)
        add_reader(study=study, username=reader.username, by=admin)
        for number in range(2, size.people + 1):
            add_reader(study=study, name=f"Reader {number}", by=admin)
        return study

    closed, ongoing, draft = (drafted(Unit.SLIDES, slides.values_list("pk", flat=True), "panel") for _ in range(3))
    for study in (closed, ongoing):
        open_study(study=study, by=admin)
        items = list(study.items.all())
        Vote.objects.bulk_create(
            Vote(reading=reading, item=item, seconds=5, answer=chance.choice([item.truth] * 8 + study.answers))
            for seat in study.readers.all()
            for reading in seat.readings.all()
            for item in items
        )
    close_study(study=closed, by=admin)
    studies = {"closed": closed, "open": ongoing, "draft": draft}
    studies["draft of shapes"] = drafted(Unit.SHAPES, outlines, "objects")
    studies["draft of findings"] = drafted(
        Unit.FINDINGS, findings.order_by("id").values_list("pk", flat=True), "objects"
    )
    return {
        "studies": {name: study.pk for name, study in studies.items()},
        "readings": {"": ongoing.readers.get(user=reader).readings.get().pk},
        "<str:key>": {"": issue_link(reader=ongoing.readers.latest("id"), by=admin)},
        "<slug:figure>": {"": "votes"},
    }


def _assignments(project: Project, size: Size, admin: User, annotators: list[User]) -> Names:
    slides = list(project.slides.filter(case__split=Split.CALIBRATION).values_list("pk", flat=True))
    people, target = [each.pk for each in annotators[:3]], project.classes.earliest("id").pk

    def drafted() -> Assignment:
        assignment = draft_assignment(project=project, name="Blind", people=people, classes=[target], by=admin)
        assign_slides(assignment=assignment, slides=slides[: min(2 * size.copies, 30)], by=admin)
        return assignment

    def outlined() -> tuple[Assignment, Layer, uuid.UUID]:
        open_assignment(assignment=(assignment := drafted()), by=admin)
        layers = Layer.objects.filter(assigned__assignment=assignment)
        for at, layer in enumerate(layers):
            _draw(layer.assigned.slide, layer.user, at % 3 * 20, layer=layer, kind="outline", class_id=target)
        layers.update(finished=True)
        own = layers.filter(user=annotators[0]).earliest("id")
        return assignment, own, own.shapes.get().pk

    close_assignment(assignment=(closed := outlined()[0]), by=admin)
    _work(project)
    ongoing, layer, shape = outlined()
    return {
        "assignments": {"closed": closed.pk, "open": ongoing.pk, "draft": drafted().pk},
        "assigned-slides": {"": closed.slides.earliest("id").pk},
        "layers": {"": layer.pk},
        "<uuid:blind_id>": {"": shape},
    }


def _small_things(project: Project, admin: User) -> Names:
    path = settings.HOME / "uploads" / uuid.uuid4().hex / "shapes.geojson"
    geojson.write(path, [Item("outline", project.classes.earliest("id").name, shapely.box(0, 0, 9, 9))])
    batch = start_preview(project=project, paths=[str(path)], by=admin, slide=project.slides.earliest("id").name)
    _work(project)
    (folder := settings.HOME.parent / "scanner").mkdir(exist_ok=True)
    return {
        "annotation-imports": {"": batch.pk},
        "uploads": {"": begin_upload(project=project, by=admin, name="scan.svs", size=9).pk},
        "folders": {"": allow_folder(project=project, path=folder, by=None).pk},
        "people": {"": admin.pk},
        "<str:reset_secret>": {"": issue_reset_link(user=User.objects.create(username=f"{project} guest"), by=None)},
        "<str:secret>": {"": invite(project=project, role=Role.READER, by=admin)[1]},
    }
