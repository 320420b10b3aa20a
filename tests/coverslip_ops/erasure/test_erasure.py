"""A case, its slides and their pixels carry markers. After the erasure, none is left in any table or file."""

import io
import json
import re
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from django.apps import apps
from django.db import connection
from django.db.models import CASCADE
from django.urls import get_resolver
from PIL import Image

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import start_annotation_import
from annotations.import_export.previews import start_preview
from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.queue import retry
from coverslip.jobs.runner import Run
from coverslip.projects.models import Case
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.folders import allow_folder
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Slide
from coverslip.slides.uploads import begin_upload
from coverslip_ops.archive.exporter import start_project_export
from coverslip_ops.erasure import eraser, file_cleanup
from coverslip_ops.erasure.eraser import erase, resume_erasures
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_ops.ingest.label_import import start_label_import
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_ops.ingest.watched_folders import scan_watched_folders
from coverslip_site.cli import base
from coverslip_site.cli.erasure import erase_case
from studies.design.cases import add_cases
from studies.design.models import Study
from studies.design.stages import close_study
from tests.coverslip_site.test_routes import routes_of
from tests.plugins import DarknessPredictor, DarknessSegmenter
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, named, picture, save_png, train, work
from tests.support.studies import BOX, draft, labelled_slides, opened, place_of, reading_of, refusal, send, vote
from training.evaluation.cross_validation import start_cross_validation
from training.gallery.models import GalleryObject
from training.import_export.model_export import start_model_export
from training.import_export.training_set_export import start_training_set_export
from training.methods.ensemble.pictures import shown_examples, store_examples
from training.methods.ensemble.recipes import EXAMPLES_FILE
from training.methods.results import Evaluation, Mistake
from training.rounds.lifecycle import start_round

GROUND, CORNER = (120, 200, 130), 21.737  # only its pixels are green


def marked_pixels():
    return picture(400, 300, [BOX, (300, 200, 340, 240)], GROUND)


def shows_it(content):
    try:
        pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)
    except OSError:
        return False
    return (np.abs(pixels - GROUND).max(axis=2) < 12).mean() > 0.2


def traces_of(home, markers=()):
    """The tables and files that have a marker, in their name or their content."""
    pattern = re.compile("|".join(["mueller", re.escape(str(CORNER)), *markers]).encode(), re.IGNORECASE)
    found = {
        model._meta.label_lower
        for model in apps.get_models(include_auto_created=True)
        if pattern.search(str(list(model._base_manager.values_list())).encode())
    }
    database = Path(str(connection.settings_dict["NAME"]))
    for path in [
        *home.rglob("*"),
        *(database.parent.glob(f"{database.name}*") if connection.vendor == "sqlite" else ()),
    ]:
        contents = [path.name.encode(), path.read_bytes() if path.is_file() else b""]
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as packed:
                contents += map(packed.read, packed.namelist())
        if any(pattern.search(each) or shows_it(each) for each in contents):
            found.add(path.relative_to(home).parts[0] if path.is_relative_to(home) else "the database's file")
    return found


def outline_of(slide, path):
    ring = [[CORNER, CORNER], [60, CORNER], [60, 60], [CORNER, CORNER]]
    feature = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"name": "serum"},
    }
    path.mkdir()
    (file := path / slide.name.replace(".png", ".geojson")).write_text(json.dumps(feature))
    return [str(file)]


def add_synthetic_example(version, source, ground, monkeypatch):
    """As the ensemble keeps them: listed under one slide, and showing another."""
    monkeypatch.setattr(DarknessSegmenter, "about_slides", {EXAMPLES_FILE: []})
    source, ground = (SimpleNamespace(id=each.pk, name=each.reference, image=each) for each in (source, ground))
    folder = version.folder / "segmenter"
    made = SimpleNamespace(pixels=marked_pixels(), places=[(9, 9)], label="positive", found_by="its outline")
    made.source, made.ground = source, ground
    store_examples([made], "poisson", folder)
    version.evaluation.mistakes.extend(shown_examples(folder, version.folder / "pictures"))
    version.save(update_fields=["evaluation"])


@pytest.fixture
def patient(project, cast, home, settings, tmp_path, monkeypatch):
    """A validation case with two slides, in a project that has used all that it can."""
    settings.WATCH_SECONDS, admin = 0, cast.admin
    save_png(tmp_path / "scanner" / "Mueller-a.png", marked_pixels())
    allow_folder(project=project, path=tmp_path / "scanner", watched=True, by=None)
    scan_watched_folders()
    scan_watched_folders()
    upload = save_png(home / "uploads" / "kept" / "Mueller-b.png", marked_pixels())
    work()
    (table := tmp_path / "list.csv").write_text(
        "file,case,split,label\n" + "".join(f"Mueller-{each}.png,Hans Mueller,validation,positive\n" for each in "ab")
    )
    cancelled = start_slide_import(project=project, paths=[str(upload)], manifest=table, by=admin)
    start_label_import(project=project, path=table, by=admin)
    work()
    other = save_png(home / "uploads" / "kept" / "other.png", picture(50, 50))
    save_png(upload, marked_pixels())
    cancelled.arguments["paths"].append(str(other))
    Job.objects.filter(pk=cancelled.pk).update(state="cancelled", arguments=cancelled.arguments)
    begin_upload(project=project, by=admin, name="scans/Mueller-b.png", size=9)

    first, second = project.slides.all()
    for slide in (first, second):
        draw(slide, cast.annotator, "tinea", BOX)
        draw(slide, cast.annotator, None, (0, 0, 400, 300))
    start_annotation_import(project=project, paths=outline_of(first, home / "uploads" / "saved"), by=admin)
    start_preview(project=project, paths=outline_of(second, home / "uploads" / "pending"), by=admin)
    for name, split in (("learnt", "train"), ("also", "train"), ("judged", "validation")):
        annotated_slide(project, cast.annotator, name, split)
    others = labelled_slides(project, "pn")
    work()
    version = train(project)
    train(project, seed=9)
    start_cross_validation(project=project, by=admin, method="darkness", folds=2)
    work()
    shape = first.shapes.filter(revisions__kind="outline").first()
    project.cross_validations.update(guesses={f"shape-{shape.pk}": {"answer": "tinea", "scores": {}}})
    GalleryObject.objects.create(slide=first, version=2, edits=1, shape_class_id=class_id(project, "tinea"), sureness=1)
    add_synthetic_example(version, Slide.objects.get(name="learnt.png"), first, monkeypatch)

    closed = opened(project, [first, *others], version=version)
    vote(closed, "A", "ppn")
    vote(closed, "B", "npn")
    close_study(study=closed, by=None)
    close_study(study=opened(project, [second], version=None), by=None)
    add_cases(study=draft(project, unit="shapes"), sources=[f"shape-{shape.pk}"], by=None)
    people, classes = [admin.pk, cast.annotator.pk], [class_id(project, "tinea")]
    blind = draft_assignment(project=project, name="Mueller-a again", people=people, classes=classes, by=admin)
    assign_slides(assignment=blind, slides=[first.pk], by=admin)
    open_assignment(assignment=blind, by=admin)
    for layer in Layer.objects.all():
        draw(first, layer.user, "tinea", (CORNER, CORNER, 60 + layer.pk % 2, 60), layer=layer)
    Layer.objects.update(finished=True)
    close_assignment(assignment=blind, by=admin)
    work()
    start_annotation_export(project=project, file_format="geojson", by=admin)
    start_training_set_export(project=project, by=admin)
    start_model_export(version=version, by=admin)
    start_project_export(project=project, by=admin, slides=True)
    work()
    assert set(project.jobs.exclude(state="done")) <= {cancelled, *project.jobs.filter(kind="predict-slide")}
    return first.case


def every_page(project):
    rows = {
        "projects": [project], "rounds": project.rounds.all(), "studies": project.studies.all(),
        "assignments": project.assignments.all(), "cross-validations": project.cross_validations.all(),
        "annotation-imports": project.annotation_imports.all(), "jobs": project.jobs.filter(parent=None),
    }  # fmt: skip
    for route in routes_of(get_resolver().url_patterns):
        if named := re.fullmatch(r"([\w-]+)/<int:pk>/[\w/-]*", route):
            yield from ("/" + route.replace("<int:pk>", str(each.pk)) for each in rows.get(named[1], ()))


@pytest.mark.long
def test_nothing_of_an_erased_case_is_left_and_all_else_goes_on(patient, project, cast, home, signed_in, tmp_path):
    admin, url, slides = signed_in(cast.admin), f"/api/cases/{patient.pk}/erasure/", list(patient.slides.all())
    markers = [each.sha256 for each in slides] + [str(pk) for pk in slides[0].shapes.values_list("pk", flat=True)]
    closed, alone, _ = project.studies.order_by("pk")
    assert "erasure" not in admin.get(f"/studies/{closed.pk}/").text
    assert admin.get(f"/api/slides/{slides[0].pk}/tiles/0/0/0/").status_code == 200
    assert traces_of(home, markers) >= {
        "slides", "models", "jobs", "uploads", "jobs.job", "slides.arrival", "slides.upload", "slides.filenote",
        "training.crossvalidation", "annotations.annotationimport", "annotations.patch",
    }  # fmt: skip
    assert not traces_of(home) & {"training.round", "training.modelversion", "training.crossvalidation"}
    assert patient.reference in project.versions.first().evaluation.metrics[0].counts

    preview = admin.get(url).json()
    assert [(each["number"], each["use"]) for each in preview["versions"]] == [(1, "was tuned on"), (2, "was tuned on")]
    assert [(each["cases"], each["deleted"]) for each in preview["studies"]] == [(1, False), (1, True), (1, False)]
    assert "Nothing was erased" in refusal(send(admin, "post", url, name="Hans"))
    job = send(admin, "post", url, name="hans mueller").json()["id"]
    work()
    scan_watched_folders()
    scan_watched_folders()
    work()

    assert traces_of(home, markers) == set()
    figures = [[row.evaluation, row.gate_scores, row.gate] for row in project.versions.all()]
    figures += [*project.cross_validations.values_list("evaluation"), *project.jobs.values_list("result")]
    assert "[erased" not in str(named(figures))
    assert not [each for each in slides if (home / "predictions" / str(project.pk) / str(each.pk)).exists()]
    assert not [each for each in psutil.Process().open_files() if slides[0].sha256 in each.path]
    assert [(tmp_path / "scanner" / "Mueller-a.png").exists(), (home / "uploads/kept/other.png").exists()] == [True] * 2
    assert Job.objects.get(pk=job).result["notes"] == preview["notes"]
    said = "Versions 1 (promoted), 2 were tuned on it."
    assert said in preview["notes"]
    history = admin.get(f"/projects/{project.pk}/audit/?case={patient.pk}").text
    assert (said in history, f"Imported slide no. {slides[0].pk} (deleted since)" in history) == (True, True)
    assert f"It was tuned on case no. {patient.pk}, which" in admin.get(f"/rounds/{project.rounds.last().pk}/").text
    assert "it lost 1 case to erasure" in admin.get(f"/api/studies/{closed.pk}/report/").text
    assert admin.get(f"/api/studies/{closed.pk}/results/").json()["percent_agreement"]["estimate"] == 1
    assert admin.get(f"/studies/{alone.pk}/").status_code == 404
    assert [url for url in every_page(project) if admin.get(url).status_code not in (200, 302)] == []

    later = train(project)
    assert (later.validated, named(later.card.tuned_on), later.card.erased) == (True, ["judged"], [])
    archive = start_project_export(project=project, by=cast.admin)
    work()
    assert (Job.objects.get(pk=archive.pk).state, traces_of(home, markers)) == ("done", set())


def test_files_that_never_became_her_slides_and_her_former_name_go_too(project, cast, home, signed_in, tmp_path):
    pixels, uploads = marked_pixels(), home / "uploads" / "sent"
    paths = [save_png(uploads / name, pixels) for name in ("neutral.png", "scan of Mueller.png")]
    paths += [save_png(uploads / "other.png", picture(50, 50)), uploads / "x_mueller_cut.png"]
    paths[-1].write_bytes(paths[0].read_bytes()[:200])
    job = start_slide_import(project=project, paths=list(map(str, paths)), by=cast.admin)
    work()
    slide = project.slides.get(name="neutral.png")
    (table := tmp_path / "Mueller.csv").write_text("file,case,split\nneutral.png,Mueller,train\nmueller2.png,,\n")
    start_label_import(project=project, path=table, by=cast.admin)
    (file,) = map(Path, outline_of(slide, home / "uploads" / "outlines"))
    hers = str(file.rename(file.with_name("Mueller_annotations.geojson")))
    start_annotation_import(project=project, paths=[hers], slide=slide.name, by=cast.admin)
    work()
    draw(slide, cast.annotator, "tinea", BOX)
    train(project)
    update_slide_from_row(slide=slide, row=ManifestRow(case="P1"), by=cast.admin)
    assert named(project.versions.get().card.learnt_from) == ["P1"]
    assert "scan of Mueller.png was skipped" in signed_in(cast.admin).get(f"/jobs/{job.pk}/").text

    erase(subject=slide.case, by=None)
    work()
    start_project_export(project=project, by=cast.admin)
    work()
    assert traces_of(home) == set()
    result = signed_in(cast.admin).get(f"/api/jobs/{job.pk}/").json()["result"]
    assert (result["summary"], "other.png" in result["imported"]) == ("Imported 2 slides; 1 already there.", True)


@pytest.fixture
def learnt(project, cast):
    annotated_slide(project, cast.annotator, "other", "train")
    slide = add_slide(project, "Mueller", marked_pixels(), split="train")
    draw(slide, cast.annotator, "tinea", BOX)
    return slide


def test_her_name_in_a_studys_title_also_goes_from_an_earlier_erasure(learnt, project, home):
    other, *_ = slides = labelled_slides(project, "pn")
    Study.objects.filter(pk=opened(project, slides).pk).update(name="Second look at Mueller")
    erase(subject=other.case, by=None)
    work()
    assert "Mueller" in str(project.jobs.get(kind="erase").result)
    erase(subject=learnt.case, by=None)
    work()
    assert traces_of(home) == set()


def test_a_round_that_is_learning_from_it_stops_and_what_it_still_writes_goes_too(learnt, project, home, monkeypatch):
    def fit(self, data, plan, folder, report):
        job = erase(subject=learnt.case, by=None)
        Run(claim(Job.objects.filter(pk=job.pk))).execute()
        assert "still running" in Job.objects.get(pk=job.pk).cause
        save_png(folder / "late.png", marked_pixels())
        report(1.0, curves={"Training loss": 0.5})

    monkeypatch.setattr(eraser, "PATIENCE_SECONDS", 0)
    with monkeypatch.context() as patched:
        patched.setattr(DarknessSegmenter, "fit", fit)
        started = start_round(project=project, by=None, method="darkness")
        work()
    assert (Job.objects.get(pk=started.job_id).state, "models" in traces_of(home)) == ("cancelled", True)
    resume_erasures()
    retry(job=started.job, by=None)
    work()
    assert traces_of(home) == set()
    assert "has been erased" in Job.objects.get(pk=started.job_id).cause
    assert named(train(project).card.learnt_from) == ["other"]


def test_a_prediction_or_a_stroke_under_way_leaves_nothing(learnt, project, cast, home, monkeypatch):
    def predict(self, slide, region, usual=DarknessPredictor.predict):
        output = usual(self, slide, region)
        if slide.path == learnt.path:
            erase(subject=learnt.case, by=None)
        return output

    train(project)
    monkeypatch.setattr(DarknessPredictor, "predict", predict)
    work()
    assert (traces_of(home), (home / "predictions" / str(project.pk) / str(learnt.pk)).exists()) == (set(), False)
    assert set(project.jobs.values_list("state", flat=True)) == {"done"}
    with pytest.raises(CoverslipError, match="has been erased"):
        draw(learnt, cast.annotator, "tinea", BOX)


def test_a_crash_is_made_good_and_spares_the_same_file_imported_again(learnt, project, home, monkeypatch, tmp_path):
    train(project)
    again = add_slide(project, "again", pixels := picture(60, 60))
    with monkeypatch.context() as patched:
        patched.setattr(file_cleanup, "remove", lambda path: 1 / 0)
        jobs = [erase(subject=each, by=None) for each in (learnt.case, again)]
        work()
    assert ([Job.objects.get(pk=each.pk).state for each in jobs], learnt.folder.exists()) == (["failed"] * 2, True)
    anew = add_slide(project, "again", pixels)
    resume_erasures()
    work()
    assert (traces_of(home), anew.folder, anew.path.exists()) == (set(), again.folder, True)


def test_an_open_page_of_a_reader_cannot_vote_on_the_wrong_case(project, cast, signed_in):
    slides = labelled_slides(project, "pnp")
    study, reader = opened(project, slides, [cast.reader, "B"]), signed_in(cast.reader)
    vote(study, cast.reader, "pn-")
    before = reading_of(study, cast.reader)
    erase(subject=slides[0].case, by=None)
    after = reading_of(study, cast.reader)

    def cast_at(reading):
        url = f"/api/readings/{reading.pk}/cases/{place_of(after, slides[2])}/vote/"
        return send(reader, "put", url, answer="positive", seconds=1).status_code

    assert [cast_at(before), cast_at(after)] == [404, 204]
    assert dict(after.votes.values_list("item__slide", "answer")) == {
        slides[1].pk: "negative",
        slides[2].pk: "positive",
    }
    assert reader.post(f"/api/readings/{after.pk}/hand-in/").status_code == 204


def test_the_command_previews_first_and_can_take_one_slide_of_a_case(project, cast, monkeypatch):
    monkeypatch.setattr(base, "interrupt_on_signals", lambda: None)
    monkeypatch.setattr(base, "migrate", lambda: None)
    gone, kept = (add_slide(project, name, picture(40, 40), case="P7") for name in ("P7", "P7-2"))
    label_slide(slide=gone, answer="negative", by=cast.admin)
    arguments = ["Nails", "p7", "--slide", "p7.png", "--json"]
    assert json.loads(CliRunner().invoke(erase_case, arguments).stdout)["goes"]["label"] == 1
    assert gone.path.exists()
    assert CliRunner().invoke(erase_case, [*arguments, "--yes"]).exit_code == 0
    assert (list(Case.objects.get().slides.all()), gone.folder.exists(), kept.path.exists()) == ([kept], False, True)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("P7", "P7.png, p7_mask.png and P7-2.png; P70; case P7.", "X, X_mask.png and P7-2.png; P70; case X."),
        ("7", "Version 7 found 7 on 7.png and 7.xml of case 7", "Version 7 found 7 on X and X.xml of case X"),
        ("1234", "1234 has 0.1234", "X has 0.1234"),
        ("Größe", "GRÖßE and Gro\u0308ße.xml", "X and X.xml"),
        ("tinea", "tinea on tinea.png", "tinea on X"),
        (
            "Slide",
            "1 slide: slide.png, slide.xml, a_slide.png of case Slide",
            "1 slide: X, X.xml, a_slide.png of case X",
        ),
    ],
)
def test_names_go_as_whole_words_and_those_of_others_stay(project, name, text, expected):
    add_slide(project, "P7-2", picture(20, 20))
    target = ErasureTarget("case", 7, "", "", [], [f"{name}.png"], [], [], [name])
    once = target.name_matcher(project).replace(text)
    assert (once.replace(target.stand_in, "X"), target.name_matcher(project).replace(once)) == (expected, once)


def test_a_case_named_with_an_ordinary_word_takes_neither_that_word_nor_other_work_along(project, tmp_path):
    erased = add_slide(project, "slides", picture(30, 30))
    paths = [str(save_png(tmp_path / "slides" / name, picture(30, 30))) for name in ("a.png", "more-slides.png")]
    waiting = start_slide_import(project=project, paths=paths, by=None)
    erase(subject=erased.case, by=None)
    work()
    waiting.refresh_from_db()
    assert (waiting.state, waiting.title) == ("done", "Import slides")
    assert sorted(project.slides.values_list("name", flat=True)) == ["a.png", "more-slides.png"]


def test_other_slides_keep_their_mistakes_and_their_split(project, cast):
    erased, *others = (annotated_slide(project, cast.annotator, name, "train") for name in ("train", "latest", "a-1"))
    version = train(project)
    kept = [Mistake(each.pk, f"{each.reference} is labelled positive", "a.png", 0, 0) for each in others]
    pasted = Mistake(others[0].pk, f"With an object from {erased.reference}.", "b.png", 0, 0)
    project.versions.update(evaluation=Evaluation([], mistakes=[*kept, pasted]))
    erase(subject=erased.case, by=None)
    version.refresh_from_db()
    assert version.evaluation.mistakes == kept
    assert [entry.split for entry in project.rounds.get().snapshot.slides] == ["train", "train"]


def test_erasure_knows_every_model():
    """A new one must follow its slide by a cascade, or be dealt with in coverslip_ops/erasure and listed here."""
    goes = {
        "slides.slide",
        "projects.case",
        "annotations.shape",
        "annotations.note",
        "training.pinnedprediction",
        "studies.item",
        "studies.vote",
    }
    cleaned = {
        "jobs.job", "slides.upload", "slides.arrival", "audit.event", "annotations.annotationimport",
        "annotations.assignment", "training.round", "training.modelversion", "training.crossvalidation",
        "studies.study", "studies.reading", "slides.filenote", "slides.importpreview", "training.versionevaluation",
    }  # fmt: skip
    of_no_patient = {
        "projects.project", "projects.shapeclass", "projects.membership", "projects.invitation", "slides.folder",
        "jobs.worker", "annotations.assignedclass", "studies.reader", "audit.ledgerreceipt",
    }  # fmt: skip
    apps_with_cases = ("projects", "slides", "jobs", "audit", "annotations", "training", "studies", "coverslip_site")

    def follows(model):
        keys = [each for each in model._meta.concrete_fields if each.is_relation and not each.null]
        cascades = [each.related_model for each in keys if each.remote_field.on_delete is CASCADE]
        return model._meta.label_lower in goes or any(map(follows, cascades))

    models = [each for each in apps.get_models() if each._meta.app_label in apps_with_cases]
    assert {each._meta.label_lower for each in models if not follows(each)} == cleaned | of_no_patient
