"""A whole synthetic project: the multiplied seed, and then what spans many slides."""

import itertools
import json
import random
import uuid
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

import shapely
from django.conf import settings
from django.utils import timezone
from PIL import Image

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Assignment, Layer
from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.import_export.previews import start_preview
from annotations.labels.models import Label
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from annotations.teamwork.models import Task
from coverslip.accounts.models import User
from coverslip.accounts.passwords import issue_reset_link
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.runner import Run
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.projects.lifecycle import create_project
from coverslip.projects.members import invite
from coverslip.projects.models import Project, Role, Split
from coverslip.slides.folders import allow_folder
from coverslip.slides.models import CaseDetail, Slide
from coverslip.slides.uploads import begin_upload
from coverslip.stats.estimates import pooled_ratio
from studies.design.cases import add_cases
from studies.design.drafts import create_study, update_study
from studies.design.links import issue_link
from studies.design.models import Study, Unit
from studies.design.readers import add_reader
from studies.design.stages import close_study, open_study
from studies.reading.models import Vote
from tests.support.large.copying import multiply
from tests.support.large.evaluations import add_evaluations
from tests.support.large.notes import add_notes
from tests.support.large.seed import Seed, Size, link_picture
from tests.support.large.trainees import add_contributions, add_trainees_work
from tests.support.outlinings import previewed_outlining
from tests.support.vote_tables import stored_analysis
from training.evaluation.models import CrossValidationRequest
from training.measurements.count_cache import refresh_object_counts
from training.methods.results import Evaluation, Metric, Mistake, Table
from training.predictions.models import Finding
from training.rounds.snapshot_records import Snapshot
from training.rounds.snapshots import build_dataset, take_snapshot
from training.versions.cards import build_card

MISTAKE_PICTURE = "missed.png"
Names = dict[str, dict[str, Any]]
"""The values for the placeholders of routes. A key is the word before `<pk>`, or else the whole placeholder.

Each key has one or more values, by a short description such as "closed" or "draft".
"""


def fill(name: str, template: str, size: Size) -> Names:
    project = create_project(name=name, template=template, by=None)
    Project.objects.filter(pk=project.pk).update(synthetic=True)
    admin = _add_member(project, "admin", Role.ADMIN)
    reader = _add_member(project, "reader", Role.READER)
    annotators = [_add_member(project, "annotator", Role.ANNOTATOR)]
    for number in range(2, size.people + 1):
        annotators.append(_add_member(project, f"annotator {number}", Role.ANNOTATOR))
    Seed(project, size, annotators).make()
    refresh_object_counts(project, project.slides.all())
    multiply(project, size.copies)
    link_picture(project)
    _add_case_details(project)
    trainee = _add_member(project, "trainee", Role.TRAINEE)
    names = _rounds(project)
    add_contributions(project)
    names |= add_evaluations(project)
    names |= _studies(project, size, admin, reader)
    names |= _assignments(project, size, admin, annotators)
    names |= _imports_and_links(project, admin)
    _give_slides(project, annotators, own_slide_id=names["slides"][""])
    names |= add_notes(project, [admin, *annotators], first_slide=names["slides"][""])
    site_admin = User.objects.create(username=f"{name} site admin", is_superuser=True)
    names |= _notifications(project, [admin, site_admin, annotators[0]], by=annotators[-1])
    names["walkers"] = {
        "admin": admin.pk,
        "annotator": annotators[0].pk,
        "trainee": trainee.pk,
        "reader": reader.pk,
        "site admin": site_admin.pk,
    }
    for slide in project.slides.filter(case__split=Split.TRAIN).order_by("-id")[: size.copies]:
        _draw(slide, annotators[0], kind="reviewed")  # so that some slides have changed since their prediction
    add_trainees_work(project, trainee, annotators[0])
    refresh_object_counts(project, project.slides.all())
    return json.loads(json.dumps(names, default=str))


def _add_member(project: Project, description: str, role: Role) -> User:
    user = User.objects.create(username=f"{project.name} {description}")
    project.memberships.create(user=user, role=role)
    return user


def _add_case_details(project: Project) -> None:
    details = []
    for slide_id, case_id in project.slides.values_list("pk", "case"):
        age = 18 + case_id * 7 % 71  # ten cases span all ages, so a filter finds some in a small project too
        cells = {"Age": age, "Sex": "fm"[case_id % 2], "Site": f"site {case_id % 9}", "Number": case_id}
        for title, value in cells.items():
            details.append(CaseDetail(slide_id=slide_id, title=title, value=str(value), private=title == "Number"))
    CaseDetail.objects.bulk_create(details)


def _draw(slide: Slide, by: User, shift: int = 0, **fields: Any) -> None:
    box = to_geojson(shapely.box(100 + shift, 100, 600 + shift, 500))
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, geometry=box, by=by, **fields)


def _give_slides(project: Project, people: list[User], own_slide_id: int) -> None:
    """Four slides in five were given out a month ago. Half of those are finished, except the first person's."""
    given_at = timezone.now() - timedelta(days=30)
    tasks = [Task(slide_id=own_slide_id, owner=people[0], given_at=given_at)]
    others = project.slides.exclude(pk=own_slide_id).order_by("id").values_list("pk", flat=True)
    for index, slide_id in enumerate(others[: 4 * others.count() // 5]):
        turn, place = divmod(index, len(people))
        finished_at = timezone.now() if place and turn % 2 else None
        tasks.append(Task(slide_id=slide_id, owner=people[place], given_at=given_at, finished_at=finished_at))
    Task.objects.bulk_create(tasks)


def _run_jobs(project: Project) -> None:
    while job := claim(project.jobs.all()):
        Run(job).execute()


def _rounds(project: Project) -> Names:
    """Snapshots, cards and evaluations grow with the project, and are read by many pages."""
    project.cases.exclude(split="").update(split_fixed=True)
    snapshot = take_snapshot(project)
    project.rounds.update(
        snapshot=snapshot, last_revision=Revision.objects.latest("id").pk, last_label=Label.objects.latest("id").pk
    )
    version = project.versions.get(promoted=True)
    slide = project.slides.exclude(label="").filter(edits__gt=0).earliest("id")
    assert version.round
    card = build_card(version.round, build_dataset(snapshot, project))
    project.versions.update(card=replace(card, call_rule=replace(card.call_rule, threshold=0.3)))
    evaluation = _score_versions(project, snapshot, missed=slide)
    (version.folder / "pictures").mkdir(parents=True)
    Image.new("RGB", (256, 256)).save(version.folder / "pictures" / MISTAKE_PICTURE)
    export = project.jobs.create(kind="export", title="Export", state=JobState.DONE, result={"download": "export.zip"})
    export.folder.mkdir(parents=True)
    (export.folder / "export.zip").touch()
    cross_validation = project.cross_validations.create(
        number=1,
        job=project.jobs.create(kind="cross-validate", title="Folds", state=JobState.DONE),
        done=True,
        method=project.method,
        request=CrossValidationRequest(preset="quick"),
        design={"folds": 5, "repeats": 1},
        parts={},
        snapshot=snapshot,
        evaluation=evaluation,
    )
    project_import = project.jobs.create(kind="import-project", title="Import", state=JobState.DONE)
    return {
        "projects": {"": project.pk},
        "slides": {"": slide.pk},
        "cases": {"": slide.case_id},
        "<int:other>": {"": slide.case.slides.exclude(pk=slide.pk).earliest("id").pk},
        "shapes": {"": Revision.objects.classed().filter(slide=slide).earliest("id").shape_id},
        "predictions": {"": slide.predictions.get(version=version).pk},
        "findings": {"": Finding.objects.filter(prediction__slide=slide).earliest("id").pk},
        "rounds": {"": version.round.pk},
        "versions": {"": version.pk},
        "cross-validations": {"": cross_validation.pk},
        "jobs": {"round": version.round.job_id, "export": export.pk},
        "project-imports": {"": project_import.pk},
    }


def _score_versions(project: Project, snapshot: Snapshot, missed: Slide) -> Evaluation:
    """Give all versions one synthetic evaluation, with a row for each validation case, and return it."""
    cases = sorted({entry.case for entry in snapshot.slides if entry.split == Split.VALIDATION})
    counts = {case: (70 + index % 20, 100) for index, case in enumerate(cases)}
    rows = [[case, "0.80"] for case in cases]
    table = Table("Cases", "", ["Case", "Dice"], rows, by_case=True)
    metric = Metric("dice", "Dice", pooled_ratio(counts, undefined="no cases"), counts=counts)
    evaluation = Evaluation([metric], [table], [Mistake(missed.pk, "Missed", MISTAKE_PICTURE, 1, 1)])
    project.versions.update(evaluation=evaluation, gate_scores={"key": {"dice": counts}}, verdict="Synthetic.")
    Job.objects.filter(round__project=project).update(result={"summary": "Synthetic.", "tables": [asdict(table)]})
    return evaluation


def _studies(project: Project, size: Size, admin: User, reader: User) -> Names:
    """A closed, an open and a draft study of the labelled test slides, and drafts of shapes and of findings."""
    version = project.versions.get(promoted=True)
    slides = project.slides.filter(case__split=Split.TEST).exclude(label="").order_by("id")
    outlines = Revision.objects.classed().filter(slide__in=slides).order_by("id")
    findings = Finding.objects.filter(prediction__slide__in=slides, prediction__version=version, faint=False)
    slide_ids = slides.values_list("pk", flat=True)
    shape_ids = outlines.values_list("shape", flat=True)
    finding_ids = findings.order_by("id").values_list("pk", flat=True)

    def new_draft(unit: str, ids: Any, design: str) -> Study:
        study = create_study(project=project, name=f"Study {project.studies.count() + 1}", design=design, by=admin)
        update_study(study=study, by=admin, unit=unit, version=version)
        sources = [f"{unit.removesuffix('s')}-{pk}" for pk in ids[: 2 * size.copies]]
        add_cases(study=study, sources=sources, by=admin)
        add_reader(study=study, username=reader.username, by=admin)
        for number in range(2, size.people + 1):
            add_reader(study=study, name=f"Reader {number}", by=admin)
        return study

    studies = {stage: new_draft(Unit.SLIDES, slide_ids, "panel") for stage in ("closed", "open", "draft")}
    rng = random.Random(0)
    for stage in ("closed", "open"):
        open_study(study=studies[stage], by=admin)
        _add_votes(studies[stage], rng)
    close_study(study=studies["closed"], by=admin)
    studies["draft of shapes"] = new_draft(Unit.SHAPES, shape_ids, "objects")
    studies["draft of findings"] = new_draft(Unit.FINDINGS, finding_ids, "objects")
    readers = studies["open"].readers
    return {
        "studies": {description: study.pk for description, study in studies.items()},
        "readings": {"": readers.get(user=reader).readings.get().pk},
        "<str:key>": {"": issue_link(reader=readers.latest("id"), by=admin)},
        "<slug:figure>": {"": "votes"},
    }


def _add_votes(study: Study, rng: random.Random) -> None:
    """Every reader votes on every item, and is mostly right."""
    items = list(study.items.all())
    votes = []
    for reader in study.readers.all():
        for reading, item in itertools.product(reader.readings.all(), items):
            answer = rng.choice([item.truth] * 8 + study.answers)
            votes.append(Vote(reading=reading, item=item, seconds=5, answer=answer))
    Vote.objects.bulk_create(votes)


def _assignments(project: Project, size: Size, admin: User, annotators: list[User]) -> Names:
    """A closed, an open and a draft assignment of blind outlining."""
    slide_ids = list(project.slides.filter(case__split=Split.CALIBRATION).values_list("pk", flat=True))
    user_ids = [user.pk for user in annotators[:3]]
    class_id = project.classes.earliest("id").pk

    def new_draft() -> Assignment:
        assignment = draft_assignment(project=project, name="Blind", people=user_ids, classes=[class_id], by=admin)
        assign_slides(assignment=assignment, slides=slide_ids[: min(2 * size.copies, 30)], by=admin)
        return assignment

    def open_and_outline(assignment: Assignment) -> None:
        open_assignment(assignment=assignment, by=admin)
        layers = Layer.objects.filter(assigned__assignment=assignment)
        for index, layer in enumerate(layers):
            shift = index % 3 * 20
            _draw(layer.assigned.slide, layer.user, shift, layer=layer, kind="outline", class_id=class_id)
        layers.update(finished=True)

    closed = new_draft()
    open_and_outline(closed)
    close_assignment(assignment=closed, by=admin)
    _run_jobs(project)
    ongoing = new_draft()
    open_and_outline(ongoing)
    draft = new_draft()
    layer = Layer.objects.filter(assigned__assignment=ongoing, user=annotators[0]).earliest("id")
    return {
        "assignments": {"closed": closed.pk, "open": ongoing.pk, "draft": draft.pk},
        "assigned-slides": {"": closed.slides.earliest("id").pk},
        "layers": {"": layer.pk},
        "<uuid:blind_id>": {"": layer.shapes.get().pk},
    }


def _notifications(project: Project, people: list[User], by: User) -> Names:
    """Everybody has left an unread mention on every slide."""
    mention = {"project": project, "kind": NotificationKind.MENTIONED, "actor": by}
    rows = []
    for user, slide_id in itertools.product(people, project.slides.values_list("pk", flat=True)):
        rows.append(Notification(user=user, slide_id=slide_id, path=f"/slides/{slide_id}/?note=0", **mention))
    Notification.objects.bulk_create(rows)
    return {"<int:notification_id>": {"": rows[0].pk}}


def _imports_and_links(project: Project, admin: User) -> Names:
    path = settings.HOME / "uploads" / uuid.uuid4().hex / "shapes.geojson"
    geojson.write(path, [AnnotationItem("outline", project.classes.earliest("id").name, shapely.box(0, 0, 9, 9))])
    batch = start_preview(project=project, paths=[str(path)], by=admin, slide=project.slides.earliest("id").name)
    _run_jobs(project)
    folder = settings.HOME.parent / "scanner"
    folder.mkdir(exist_ok=True)
    guest = User.objects.create(username=f"{project} guest")
    return {
        "annotation-imports": {"": batch.pk},
        "outlinings": {"": previewed_outlining(project.slides.earliest("id"), admin).pk},
        "import-previews": {"": project.import_previews.create(paths=[str(folder)], created_by=admin).pk},
        "uploads": {"": begin_upload(project=project, by=admin, name="scan.svs", size=9).pk},
        "folders": {"": allow_folder(project=project, path=folder, by=None).pk},
        "vote-tables": {"": stored_analysis(project, admin).pk},
        "people": {"": admin.pk},
        "<str:reset_secret>": {"": issue_reset_link(user=guest, by=None)},
        "<str:secret>": {"": invite(project=project, role=Role.READER, by=admin)[1]},
    }
