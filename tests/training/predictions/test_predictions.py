import csv
import json
import shutil

import numpy as np
import pytest
import shapely
from PIL import Image

from annotations.labels.answers import label_slide
from coverslip.imaging.reader import SlideReader
from coverslip.jobs.claiming import claim
from coverslip.jobs.interruptions import Postponed
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.projects.cases import set_splits
from coverslip_ops.catalog.slide_list import load_slides_with_status
from tests.support.helpers import GLASS, add_slide, annotated_slide, picture, save_png, train, work
from tests.support.stacks import save_pages
from training.predictions.batch_inference import start_batch_inference
from training.predictions.models import Finding, Prediction
from training.predictions.scheduling import record_presence, shown_predictions
from training.rounds.lifecycle import start_round

BOX = (100, 100, 160, 130)


@pytest.fixture
def taught(project, cast):
    annotated_slide(project, cast.annotator, "judged", "validation", mpp=0.5)
    return annotated_slide(project, cast.annotator, "learnt", "train", mpp=0.5)


def test_a_draft_gives_the_overlay_while_the_promoted_version_gives_the_call(project, cast, taught):
    promoted, draft = train(project), train(project, seed=300)
    work()
    assert shown_predictions(taught)[0].version == draft
    assert (
        load_slides_with_status(project, cast.admin, [taught.pk])[0].score
        == promoted.predictions.get(slide=taught).score
    )
    assert promoted.predictions.get(slide=taught).score != draft.predictions.get(slide=taught).score


def test_work_for_a_version_that_nobody_will_see_is_dropped(project, taught):
    versions = [train(project, seed=shift) for shift in (0, 30, 40)]
    work()
    assert [version.predictions.count() for version in versions] == [2, 0, 2]


def test_what_somebody_is_looking_at_is_predicted_first_and_resumes_without_doubles(project, taught, cast, monkeypatch):
    boxes = [(x, 100, x + 30, 130) for x in (100, 700, 1300)]
    wide = add_slide(project, "wide", picture(1500, 400, [*boxes, (500, 300, 530, 320)]), mpp=0.5)
    train(project)
    record_presence(slide=wide, user=cast.annotator, x=1400, y=100)

    def step_back(run):
        raise Postponed

    with monkeypatch.context() as patch:
        patch.setattr(Run, "postpone_for_urgent_jobs", step_back)
        Run(claim(Job.objects.all())).execute()
    assert (shown_predictions(wide)[0].regions_done, shown_predictions(wide)[0].call, Finding.objects.get().x0) == (
        1,
        "",
        1300,
    )
    work()
    assert sorted(shown_predictions(wide)[0].findings.values_list("x0", flat=True)) == [100, 500, 700, 1300]


def test_a_test_slide_shows_nothing_of_the_model_until_it_is_labelled(project, taught, cast, signed_in):
    held = add_slide(project, "held", picture(400, 300, [BOX]), split="test", mpp=0.5)
    train(project)
    work()
    client, prediction = signed_in(cast.admin), held.predictions.get()

    def visible():
        live = client.post(f"/api/slides/{held.pk}/live/", {"x": 0, "y": 0}).json()
        calls = client.get(f"/api/projects/{project.pk}/case-calls/").json()["results"]
        return [
            any(each["call"] for each in calls if each["name"] == "held"),
            live["overlay"] is not None,
            live["verdict"] is not None,
            client.get(f"/api/slides/{held.pk}/").json()["score"] is not None,
            client.get(f"/api/slides/{held.pk}/predictions/").json()["count"] > 0,
            client.get(f"/api/predictions/{prediction.pk}/findings/").status_code == 200,
            client.get(f"/api/predictions/{prediction.pk}/maps/0/0/0/0/").status_code == 200,
            b"held.png" in client.get(f"/projects/{project.pk}/?call=positive").content,
        ]

    assert not any(visible())
    label_slide(slide=held, answer="negative", by=cast.admin)
    assert all(visible())
    for answer in ("", "positive"):
        label_slide(slide=held, answer=answer, by=cast.admin)
    assert list(held.labels.order_by("id").values_list("assisted", flat=True)) == [False, True, True]


def test_a_slide_without_a_pixel_size_gets_its_call_once_that_is_entered(project, taught, cast, signed_in):
    unscaled = add_slide(project, "unscaled", picture(400, 300, [BOX]))
    train(project)
    work()
    assert (unscaled.predictions.get().call, "pixel size" in unscaled.predictions.get().reason) == (
        "undetermined",
        True,
    )
    signed_in(cast.admin).post(f"/api/projects/{project.pk}/missing-pixel-sizes/", {"mpp": 0.25})
    work()
    assert Prediction.objects.filter(slide=unscaled).values_list("call", "scale").get() == ("positive", 2)


def test_findings_are_fetched_by_box(project, taught, cast, signed_in):
    train(project)
    work()
    url, client = f"/api/predictions/{taught.predictions.get().pk}/findings/", signed_in(cast.annotator)
    assert [client.get(f"{url}?x0={x}&x1={x + 5}").json()["count"] for x in (90, 120, 161)] == [0, 1, 0]


def test_outside_files_get_a_row_findings_and_a_mask_each(project, taught, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    save_png(folder / "=hit.png", picture(401, 303, [BOX]))
    save_png(folder / "clean.png", picture(600, 500))
    save_png(folder / "glass.png", picture(200, 200, ground=GLASS))
    (folder / "broken.png").write_bytes(b"\x89PNG nonsense")
    version = train(project)
    job = start_batch_inference(version=version, paths=[str(folder)], by=None, out=out, mpp=0.3, masks=True)
    assert [failure["file"] for failure in wait_for(job).result["failed"]] == ["broken.png"]

    rows = list(csv.DictReader((out / "results.csv").open()))
    assert list(rows[0])[:5] == ["file", "call", "score", "count", "count_tinea"]
    assert {row["file"]: (row["call"], row["count"]) for row in rows} == {
        "'=hit.png": ("positive", "1"),
        "clean.png": ("negative", "0"),
        "glass.png": ("undetermined", "0"),
        "broken.png": ("undetermined", ""),
    }
    [feature] = json.loads((out / "=hit.geojson").read_text())["features"]
    assert feature["properties"]["classification"]["name"] == "tinea"
    assert json.loads((out / "clean.geojson").read_text())["features"] == []
    mask = np.asarray(Image.open(out / "=hit.mask.png"))
    assert mask.shape == (303, 401)
    assert np.count_nonzero(mask) == np.count_nonzero(mask[100:130, 100:160]) >= 1790


def test_outside_findings_count_from_the_scanned_area_as_qupath_does(project, taught, tmp_path, monkeypatch):
    version, paths = train(project), [str(save_png(tmp_path / "in" / "a.png", picture(400, 300, [BOX])))]
    monkeypatch.setattr(SlideReader, "bounds", (30, 20, 370, 280))  # as of an MRXS scan
    wait_for(start_batch_inference(version=version, paths=paths, by=None, out=tmp_path / "out", mpp=0.5))
    [feature] = json.loads((tmp_path / "out" / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds == pytest.approx((70, 80, 130, 110), abs=0.6)


def test_an_outside_stack_is_predicted_all_in_focus_once_its_pages_are_explained(project, taught, tmp_path):
    speckled = picture(400, 300, [BOX])
    speckled[100:130:2, 100:160:2] -= 15
    paths, version = [str(save_pages(tmp_path / "a.tif", [picture(400, 300), speckled]))], train(project)

    def predict(pages):
        job = start_batch_inference(version=version, paths=paths, by=None, out=tmp_path, mpp=0.5, pages=pages)
        return wait_for(job).result

    assert "--pages planes" in predict("")["failed"][0]["cause"]
    assert [predict(pages)["files"][0]["count"] for pages in ("1", "planes")] == [0, 1]


def test_numbered_outside_files_are_predicted_as_the_stacks_of_their_manifest(project, taught, tmp_path):
    speckled = picture(400, 300, [BOX])
    speckled[100:130:2, 100:160:2] -= 15
    for name in ("a_z1", "a_z2", "b_z1", "plain"):
        save_png(tmp_path / "in" / f"{name}.png", speckled if name == "a_z2" else picture(400, 300))
    planes = "".join(f"{stack}_z{z}.png,{case},{z},0.5,?\n" for stack, case in ("aP", "bQ", "cP") for z in (1, 2))
    (manifest := tmp_path / "list.csv").write_text(f"file,case,plane,mpp,label\n{planes}plain.png,R,,0.5,unsure\n")
    options = {"paths": [str(tmp_path / "in")], "out": tmp_path / "out", "manifest": manifest}
    result = wait_for(start_batch_inference(version=train(project), by=None, **options)).result
    assert [(row["file"], row.get("count")) for row in result["files"]] == [
        ("a.png", 1),
        ("b.png", None),
        ("plain.png", 0),
    ]
    assert "plane 2 is missing" in result["failed"][0]["cause"]
    cases = csv.DictReader((tmp_path / "out" / "cases.csv").read_text("utf-8-sig").splitlines())
    assert [row["case"] + row["files"] + row["files_missing"] for row in cases] == ["P11", "Q10", "R10"]


def test_a_missing_pixel_size_is_an_error_when_the_model_has_one(project, taught, tmp_path):
    paths = [str(save_png(tmp_path / "a.png", picture(99, 99)))]
    job = start_batch_inference(version=train(project), paths=paths, by=None, out=tmp_path / "out")
    assert "pixel size is unknown" in wait_for(job).result["failed"][0]["cause"]


def test_an_open_slide_gets_its_overlay_before_calibration_and_its_call_after(project, taught, cast):
    label_slide(slide=project.slides.get(name="judged.png"), answer="positive", by=cast.annotator)
    misleading = add_slide(project, "misleading", picture(400, 300, [(10, 10, 50, 45)]), mpp=0.5, split="validation")
    label_slide(slide=misleading, answer="negative", by=cast.annotator)
    sparse = add_slide(project, "sparse", picture(400, 300, [(100, 100, 130, 130)]), mpp=0.5)
    record_presence(slide=sparse, user=cast.annotator, x=0, y=0)
    started = start_round(project=project, by=None, method="darkness")
    for _ in ("the round, until it steps back", "the open slide"):
        Run(claim(Job.objects.all()), Job.objects.all()).execute()
    draft = shown_predictions(sparse)[0]
    assert (draft.call, draft.version.validated, Prediction.objects.count()) == ("positive", False, 1)
    work()
    assert (shown_predictions(sparse)[0].call, Job.objects.get(round=started).result["promoted"]) == (
        "undetermined",
        True,
    )


def test_a_call_seen_before_the_case_became_a_test_case_marks_that_persons_label(project, taught, cast, signed_in):
    late = add_slide(project, "late", picture(400, 300, [BOX]), mpp=0.5)
    train(project)
    work()
    signed_in(cast.admin).get(f"/projects/{project.pk}/")
    set_splits(project=project, cases=[late.case_id], split="test", by=cast.admin)
    for person in (cast.admin, cast.annotator):
        label_slide(slide=late, answer="positive", by=person)
    assert dict(late.labels.values_list("author__username", "assisted")) == {"admin": True, "annotator": False}


def test_predicting_replaces_an_earlier_prediction_but_never_somebodys_annotations(project, taught, tmp_path):
    paths, version = [str(save_png(tmp_path / f"{name}.png", picture(99, 99))) for name in "ab"], train(project)
    (tmp_path / "b.geojson").write_text("[]")
    for _ in range(2):
        job = start_batch_inference(version=version, paths=paths, by=None, out=tmp_path, mpp=0.5)
        assert [failure["file"] for failure in wait_for(job).result["failed"]] == ["b.png"]
    assert (tmp_path / "b.geojson").read_text() == "[]"


def test_a_lost_overlay_tile_is_not_served_as_an_empty_one(project, cast, taught, signed_in):
    train(project)
    work()
    client, prediction = signed_in(cast.annotator), taught.predictions.get()

    def statuses():
        return [client.get(f"/api/predictions/{prediction.pk}/maps/0/0/{x}/0/").status_code for x in (0, 7)]

    assert statuses() == [200, 204]
    (prediction.folder / "map-0/0/0_0.png").unlink()
    assert statuses() == [410, 204]
    shutil.rmtree(prediction.folder)
    assert statuses() == [410, 410]
