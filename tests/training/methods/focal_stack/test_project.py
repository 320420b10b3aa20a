"""The focal-stack template from import to counts, on the demo's synthetic stacks."""

import csv
import io
import json

import pytest

from annotations.import_export.importer import start_annotation_import
from annotations.shapes.models import Revision
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.demo.stacks import YEAST_TYPES, make_stack, write_slides
from studies.design.cases import add_sample
from studies.design.second_opinion import ask_second_expert
from studies.design.stages import close_study, open_study, predict_cases
from studies.reading.voting import hand_in
from studies.reports.study_data import study_results
from tests.support.helpers import named, train, work
from tests.support.studies import draft, reading_of, vote
from tests.training.gallery.test_gallery import Gallery
from training.measurements.counts import Counts
from training.methods.quality.flaws import NOTHING_SHARP
from training.predictions.batch_inference import start_batch_inference
from training.versions.promotion import promote


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_slides(folder := tmp_path_factory.mktemp("stacks"))
    return folder


def imported(cast, paths, manifest=None, **classes):
    project = create_project(name="Stool", template="focal-stack", by=cast.admin, **classes)
    wait_for(start_slide_import(project=project, paths=list(map(str, paths)), by=None, manifest=manifest))
    work()
    return project


@pytest.mark.long
def test_labelling_starts_from_suggestions_which_teach_the_first_round(cast, files, signed_in, tmp_path):
    # A fifth of the cases without a split, going by their ids, stay out of the queue.
    (manifest := tmp_path / "manifest.csv").write_text("file,split\nsynthetic-stack-3-1.tif,train\n")
    project = imported(cast, [files / "synthetic-stack-3-1.tif"], manifest, classes=["spore"])
    slide, gallery = project.slides.get(), Gallery(signed_in(cast.admin), project)
    assert (slide.planes, slide.predictions.get().call) == (5, "undetermined")
    assert slide.review_items.exists()
    (suggested,) = gallery.groups().values()
    assert len(suggested) >= 20
    counts = Counts(project, cast.admin)
    assert [counts.numbers(tally)[0] for tally in counts.of_slides()] == [None], "suggestions are no counts"
    options = {"paths": [str(files / "synthetic-stack-3-1.tif")], "by": None, "out": tmp_path / "untrained"}
    [row] = wait_for(start_batch_inference(version=project.versions.get(), **options)).result["files"]
    assert (row["call"], row["count"]) == ("undetermined", None)

    assert gallery.label(suggested[:4], "spore").status_code < 300
    assert gallery.label(suggested[-2:], "rejected").status_code < 300
    version = train(project, "", preset="quick")
    work()
    assert (version.promoted, slide.predictions.get(version=version).call) == (True, "positive")


@pytest.mark.long
def test_the_demo_is_counted_by_type_for_each_field_and_case(cast, files, signed_in, tmp_path):
    project = imported(cast, sorted(files.glob("*.tif")), files / "manifest.csv")
    wait_for(start_annotation_import(project=project, paths=[str(files / "shapes")], by=None))
    version = train(project, "", preset="quick")
    work()
    assert version.promoted
    assert version.round.job.result["metrics"]["f1"]["estimate"] >= 0.8
    page = signed_in(cast.admin).get(f"/rounds/{version.round.pk}/").content.decode()
    assert all(words in page for words in ("Lost at the filter", "Counts by field", "Concavity points"))

    Counts(project, cast.admin).write(table := io.StringIO(), by_slide=False)
    cases = {row["case"]: row for row in csv.DictReader(io.StringIO(table.getvalue().lstrip("\ufeff")))}
    assert int(cases["synthetic-1"]["count"]) == sum(int(cases["synthetic-1"][f"count_{name}"]) for name in YEAST_TYPES)
    assert int(cases["synthetic-1"]["count"]) == pytest.approx(23, abs=4)

    make_stack(1, fungi=0, debris=0).save(blank := tmp_path / "blank.tif")
    paths = [str(blank), str(files / "synthetic-stack-1-1.tif")]
    job = wait_for(start_batch_inference(version=version, paths=paths, by=None, out=tmp_path / "out"))
    rows = {row["file"]: row for row in named(job.result)["files"]}
    assert [rows["blank.tif"][column] for column in ("count", "call", "note")] == [0, "undetermined", NOTHING_SHARP]
    assert version.predictions.get(slide__name="synthetic-stack-4-2.tif").call == "negative", "it has only debris"
    features = json.loads((tmp_path / "out" / "synthetic-stack-1-1.geojson").read_text())["features"]
    assert len(features) == rows["synthetic-stack-1-1.tif"]["count"] == pytest.approx(14, abs=3)


@pytest.mark.long
def test_experts_and_the_counter_are_compared_on_the_same_objects(cast, signed_in, tmp_path):
    rows = ["file,split"]
    for seed, split in enumerate(("train", "train", "test")):
        stack = make_stack(seed, fungi=12, debris=6, width=560, height=420)
        stack.save(tmp_path / f"{seed}.tif")
        stack.save_shapes(tmp_path / "shapes" / f"{seed}.geojson")
        rows.append(f"{seed}.tif,{split}")
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(rows))
    project = imported(cast, tmp_path.glob("*.tif"), manifest)
    wait_for(start_annotation_import(project=project, paths=[str(tmp_path / "shapes")], by=None))
    promote(version=train(project, "", preset="quick"), by=cast.admin)
    work()

    by_version = draft(project, readers=["A"], design="objects")
    add_sample(study=by_version, count=9, by=None, balance="class")
    predict_cases(study=by_version)
    work()
    open_study(study=by_version, by=None)
    by_folds = ask_second_expert(project=project, by=cast.admin, count=9, name="A")
    work()
    tried = project.cross_validations.get()
    marks = Revision.objects.live().exclude(shape_class=None).filter(slide__case__split="train")
    assert set(tried.guesses) == {f"shape-{each.shape_id}" for each in marks}
    assert {each["key"]: each["value"]["estimate"] for each in named(tried.evaluation)["metrics"]}["recall"] >= 0.6
    for study, split in ((by_version, "test"), (by_folds, "train")):
        study.refresh_from_db()
        items = list(study.items.all())
        assert (study.stage, {item.slide.case.split for item in items}) == ("open", {split})
        assert sum(item.model_answer == item.truth for item in items) >= 6
        vote(study, "A", [item.truth for item in items])
        hand_in(reading=reading_of(study, "A"))
        close_study(study=study, by=None)
        assert study_results(study).models[0].cases == 9
        assert "three-circle" in signed_in(cast.admin).get(f"/studies/{study.pk}/").content.decode()
