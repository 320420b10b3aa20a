"""The forests through rounds, on synthetic films."""

import csv
import io
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import RandomForestClassifier

from annotations.formats import geojson
from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.waiting import wait_for
from coverslip_site.demo.films import make_film
from tests.support.films import CELL_PX, SIZE, STAGES, add_film, film_project, small_film, true_name
from tests.support.helpers import add_slide, draw, named, quietly, save_png, train, work
from training.evaluation.cross_validation import start_cross_validation
from training.methods.blood_film.film import measured_cell_px
from training.methods.blood_film.recipes import PIXEL_RECIPES
from training.methods.blood_film.segmenter import trainer
from training.methods.blood_film.segmenter.features import paper_features
from training.methods.calls.rule import NOT_VALIDATED
from training.methods.forests import Forest
from training.methods.quality.flaws import OTHER_COLOURS
from training.methods.truth import Truth
from training.predictions.batch_inference import start_batch_inference
from training.rounds.proposal import dataset_for_part, propose_round
from training.rounds.snapshots import to_slide_image
from training.versions.cards import load_version


@pytest.fixture
def films(cast):
    return film_project(cast)


def quick(project, method="", preset="quick", **options):
    version = train(project, method, preset=preset, **options)
    work()
    return version


def found_on(slide, version):
    findings = slide.predictions.get(version=version).findings.filter(faint=False)
    return Counter((true_name(slide, each.geometry), each.shape_class.name) for each in findings)


def predict(version, folder, pixels, **options):
    paths = [str(save_png(folder / "field.png", pixels))]
    return wait_for(start_batch_inference(version=version, paths=paths, by=None, out=folder / "out", **options)).result


@pytest.mark.parametrize("cell_px", [30, 70, 124])
def test_the_red_cell_is_measured_whatever_the_magnification(films, cell_px):
    film = make_film(0, patient=cell_px, cell_px=cell_px, size=(9 * cell_px, 7 * cell_px))
    assert measured_cell_px(to_slide_image(add_slide(films, "a", film.pixels))) == pytest.approx(cell_px, rel=0.07)


@pytest.mark.long
def test_outlines_of_one_field_find_the_parasites_of_another_stain_and_scale(films, cast, tmp_path):
    add_film(films, 1, by=cast.annotator, name="parasite")
    other, clean = add_film(films, 2), add_film(films, 1, (), field=1)
    version = quick(films)
    assert version.round.skipped == ["classifier"]
    assert "one patient only" in " ".join(version.round.job.result["notes"])
    assert found_on(other, version) == {("ring", "parasite"): 3, ("late schizont", "parasite"): 3}
    assert (other.predictions.get().call, found_on(clean, version)) == ("positive", {})
    assert clean.predictions.get().reason == NOT_VALIDATED

    larger = make_film(5, STAGES, patient=3, cell_px=2 * CELL_PX, size=(2 * SIZE[0], 2 * SIZE[1]))
    assert predict(version, tmp_path, larger.pixels)["files"][0]["count"] == 6
    grey = predict(version, tmp_path, np.asarray(Image.fromarray(larger.pixels).convert("L")))["files"][0]
    assert (grey["call"], grey["note"]) == (
        "undetermined",
        "It is grey, but the fields that the model learnt from were in colour.",
    )
    assert predict(version, tmp_path, np.full((300, 300, 3), (230, 225, 235), np.uint8))["files"][0]["count"] == 0


@pytest.mark.long
def test_heavy_infections_of_one_case_do_not_make_light_ones_negative(films, cast, tmp_path):
    add_film(films, 1, by=cast.annotator, name="parasite", split="train")
    add_film(films, 2, by=cast.annotator, name="parasite", split="validation")
    for number in range(19):
        heavy = add_film(films, 3, ["ring"] * 8, field=number, split="calibration")
        label_slide(slide=heavy, answer="positive", by=None)
    version = quick(films)

    def row(pixels):
        return predict(version, tmp_path, pixels)["files"][0]

    calls = [row(small_film(1, ["ring"] * rings, field=rings + 1).pixels)["call"] for rings in (0, 1, 2, 7, 10)]
    assert calls == ["negative"] + ["positive"] * 4
    swapped = row(small_film(1, (), field=1).pixels[..., [1, 0, 2]])
    assert (swapped["call"], OTHER_COLOURS in swapped["note"]) == ("undetermined", True)


def test_the_papers_forest_gives_the_mask_that_asking_about_every_pixel_gives(films, cast):
    slide = add_film(films, 1, by=cast.annotator)
    proposal, recipe = propose_round(films), replace(PIXEL_RECIPES["paper"], cell_px=CELL_PX)
    x, y, weights = trainer.paper_rows(
        dataset_for_part(proposal.parts[0], proposal.data), recipe, np.random.default_rng(0), quietly
    )
    assert weights[y].sum() == weights[~y].sum()
    fitted, image, window = (
        RandomForestClassifier(20, random_state=0).fit(x, y),
        to_slide_image(slide),
        Window(0, 0, *SIZE),
    )
    every_pixel = paper_features(trainer.blurred_colours(image, window, recipe).ravel(), x[0, 3:])
    expected = fitted.predict_proba(every_pixel)[:, 1].reshape(SIZE[::-1])
    assert (expected >= 0.98).any()
    assert np.array_equal(
        trainer.ColourPredictor(recipe, Forest.of(fitted)).probabilities(image, window), expected.astype("f")
    )


@pytest.mark.long
def test_the_paper_finds_white_cells_too_but_does_not_count_them(films, cast, signed_in, tmp_path):
    objects = (*STAGES, "white blood cell", "white blood cell")
    for field in (0, 1):
        add_film(films, 1, objects, field, by=cast.annotator)
    other = add_film(films, 1, objects[3:], field=2)
    version = quick(films, preset="paper")
    prediction = other.predictions.get()
    assert prediction.counts["white blood cell"] >= 2
    parasites = prediction.findings.filter(faint=False, shape_class__is_target=True).count()
    assert parasites >= 3
    assert predict(version, tmp_path, small_film(1, objects[3:], 2).pixels)["files"][0]["count"] == parasites
    table = signed_in(cast.annotator).get(f"/api/projects/{films.pk}/counts/").content.decode()
    assert table[0] == "\ufeff"
    (row,) = csv.DictReader(io.StringIO(table[1:]))
    assert (int(row["count"]), row["marked_by_people"]) == (12 + parasites, "16")
    assert int(row["count_white blood cell"]) == 4 + prediction.counts["white blood cell"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "preset"), [("box", "quick"), ("point", "quick"), ("box", "paper"), ("point", "paper")]
)
def test_boxes_or_points_teach_stages_and_never_outlines(films, cast, tmp_path, kind, preset):
    for patient in (1, 2):
        draw(add_film(films, patient, by=cast.annotator, kind=kind), cast.annotator, None, (0, 0, *SIZE))
    unmarked = add_film(films, 4)
    version = quick(films, preset=preset)
    assert version.round.skipped == ["segmenter"]
    assert unmarked.predictions.get().call == "undetermined"
    film = small_film(3)
    marks = [
        replace(each, kind=kind, geometry=each.geometry.envelope if kind == "box" else each.geometry.centroid)
        for each in film.items
    ]
    geojson.write(tmp_path / "field.geojson", marks)
    predict(version, tmp_path, film.pixels, objects=[str(tmp_path / "field.geojson")])
    features = json.loads((tmp_path / "out" / "field.geojson").read_text())["features"]
    assert tuple(each["properties"]["classification"]["name"] for each in features) == STAGES


def test_a_box_inside_a_reviewed_region_is_neither_parasite_nor_background(films, cast):
    slide = add_film(films, 1, (), by=cast.annotator)
    draw(slide, cast.annotator, "ring", (10, 10, 30, 30))
    draw(slide, cast.annotator, "ring", (100, 100, 140, 140), kind="box")
    draw(slide, cast.annotator, "white blood cell", (200, 200, 260, 260), kind="box")
    proposal = propose_round(films)
    data = dataset_for_part(proposal.parts[0], proposal.data)
    piece = Truth(data.train[0], data), Window(0, 0, *SIZE)
    for preset in ("paper", "standard"):
        front, back, _ = trainer.label_masks(piece, data, PIXEL_RECIPES[preset])
        assert (front.sum(), (~front & ~back).sum()) == (20 * 20, 40 * 40 + 60 * 60)


@pytest.mark.long
def test_labelling_stages_retrains_only_the_stage_forest(films, cast, signed_in, monkeypatch):
    add_film(films, 1, by=cast.annotator, name="parasite")
    slides = [add_film(films, patient) for patient in (2, 3)]
    first, client, url = quick(films), signed_in(cast.annotator), f"/api/projects/{films.pk}/gallery/"
    for sighting in slides[0].gallery_objects.all():
        body = {"keys": [f"sighting-{sighting.pk}"], "answer": true_name(slides[0], sighting.geometry)}
        assert client.put(f"{url}labels/", body, "application/json").json()["gone"] == []
    before = set(slides[1].gallery_objects.values_list("pk", flat=True))
    monkeypatch.setattr(trainer.StainPredictor, "probabilities", None)
    second = quick(films)
    assert second.round.plans["segmenter"].keeps
    assert found_on(slides[1], second) == {("ring", "ring"): 3, ("late schizont", "late schizont"): 3}
    assert set(slides[1].gallery_objects.filter(current=True).values_list("pk", flat=True)) == before
    assert (slides[1].predictions.get(version=second).folder / "map-0").exists()
    assert first.card.maps == second.card.maps == ["parasite"]
    groups = client.get(url).json()["groups"]
    assert [(each["name"], len(each["keys"])) for each in groups] == [("ring", 6), ("late schizont", 6)]

    draw(slides[1], cast.annotator, "parasite", (5, 5, 20, 20))
    assert not propose_round(films).plans("quick")["segmenter"].keeps


@pytest.mark.long
def test_stages_that_no_validation_case_has_do_not_ride_on_the_segmenters_gate(films, cast):
    add_film(films, 1, by=cast.annotator, split="train")
    add_film(films, 2, by=cast.annotator, name="parasite", split="validation")
    train(films, "", preset="quick")
    second = train(films, "", preset="quick")
    assert (second.gate["outcome"], second.promoted) == ("passed", False)
    assert second.verdict.startswith("Its classifier is not validated")


@pytest.mark.long
def test_a_part_without_validation_labels_may_stay_as_it_is_in_the_promoted_version(films, cast):
    add_film(films, 1, by=cast.annotator, split="train")
    add_film(films, 2, by=cast.annotator, kind="point", split="validation")
    assert [train(films, "", preset="quick").promoted for _ in range(2)] == [True, True]
    draw(films.slides.get(case__split="train"), cast.annotator, "parasite", (5, 5, 20, 20))
    retrained, keeping_that = (train(films, "", preset="quick") for _ in range(2))
    assert keeping_that.round.plans["segmenter"].keeps
    assert all(each.verdict.startswith("Its segmenter is not validated") for each in (retrained, keeping_that))


@pytest.mark.long
def test_a_version_that_has_lost_its_segmenter_is_left_to_the_admin(films, cast):
    slide = add_film(films, 1, by=cast.annotator, split="train")
    add_film(films, 2, by=cast.annotator, kind="point", split="validation")
    train(films, "", preset="quick")
    slide.revisions.filter(kind="reviewed").update(deleted=True)
    second = train(films, "", preset="quick")
    assert (second.round.skipped, second.gate["outcome"], second.promoted) == (["segmenter"], "passed", False)


def test_two_peoples_outlines_of_one_parasite_teach_one_stage(films, cast):
    slide = add_film(films, 1, by=cast.annotator)
    for item, name in zip(slide.truth[2:], ["ring", "ring", "parasite", "late schizont"], strict=True):
        draw(slide, cast.admin, name, item.geometry.bounds)
    assert "few examples of ring (3), late schizont (2)" in " ".join(
        propose_round(films).plans("quick")["classifier"].caveats
    )


def test_a_stage_with_one_example_trains_with_its_caveat(films, cast):
    slide = add_film(films, 1, ("ring", "ring", "gametocyte"), by=cast.annotator, kind="point")
    version = quick(films)
    assert "very few examples of ring (2), gametocyte (1)" in " ".join(version.round.job.result["notes"])
    assert slide.gallery_objects.count() == 3


def test_grey_fields_train_with_their_caveat(films, cast):
    film = small_film(1)
    slide = add_slide(films, "grey", np.asarray(Image.fromarray(film.pixels).convert("L")))
    draw(slide, cast.annotator, None, (0, 0, *SIZE))
    for item in film.items:
        draw(slide, cast.annotator, item.name, item.geometry.bounds)
    version = quick(films)
    assert "The fields are grey" in " ".join(version.round.job.result["notes"])
    assert slide.predictions.get().call == "positive"


def test_what_cannot_be_learnt_is_said_before_training(films, cast):
    with pytest.raises(CoverslipError, match="No parasite is outlined"):
        quick(films)
    add_film(films, 1, ("ring",), by=cast.annotator, kind="box")
    with pytest.raises(CoverslipError, match=r"only ring\. Stages can be learnt once objects of two classes"):
        quick(films)
    add_film(films, 1, field=1, by=cast.annotator)
    with pytest.raises(CoverslipError, match="takes at least 2 cases, but the segmenter has labels on 1 case"):
        start_cross_validation(project=films, by=None)


@pytest.mark.long
def test_leaving_each_patient_out_gives_the_papers_reports(films, cast, signed_in):
    for patient in (1, 2):
        add_film(films, patient, by=cast.annotator)
    add_film(films, 3, (), by=cast.annotator)
    secret = add_film(films, 4, by=cast.annotator, split="test")
    tried = start_cross_validation(project=films, by=None, preset="quick")
    result = wait_for(tried.job).result
    figures = {key: each["estimate"] for key, each in result["metrics"].items()}
    assert sorted(result["metrics"]["dice"]["cases"]) == ["patient 1", "patient 2", "patient 3"]
    assert min(figures[key] for key in ("dice", "dice_by_patient", "pixel_accuracy", "found", "accuracy_merged")) > 0.7
    assert 1 < figures["froc_area"] < 1.5
    charts = {each["title"]: [series["name"] for series in each["series"]] for each in result["charts"]}
    assert list(charts) == ["FROC", "Dice against threshold", "Dice against blur"]
    assert "Guessing" in charts["FROC"]
    assert charts["FROC"][-1].startswith("Otsu")
    tables = {each["title"]: each for each in result["tables"]}
    assert [row[0] for row in tables["The same with stages merged"]["rows"]] == ["ring", "schizont"]
    assert {"What the pixel forest goes by", "What the stage forest goes by"} <= tables.keys()
    tried.refresh_from_db()
    assert len(tried.guesses) == 12
    assert not tried.guesses.keys() & {f"shape-{each.pk}" for each in secret.shapes.all()}
    assert not films.versions.exists()
    assert not films.cases.filter(split_fixed=True).exists()
    page = signed_in(cast.annotator).get(f"/cross-validations/{tried.pk}/").content.decode()
    assert page.partition("<main")[2].count("<svg") == 3


def test_a_corrected_cell_size_changes_the_scale_of_the_prediction(films, cast, signed_in):
    slide = add_film(films, 1, by=cast.annotator, name="parasite")
    quick(films)
    before, url = slide.predictions.get().scale, f"/api/slides/{slide.pk}/cell-size/"
    answer = signed_in(cast.admin).put(url, {"cell_px": 80}, "application/json").json()
    assert answer == {"cell_px": 80, "measured_px": pytest.approx(CELL_PX, rel=0.07)}
    work()
    assert slide.predictions.get().scale == pytest.approx(2 * before, rel=0.1)
    assert "Red cell diameter" in signed_in(cast.admin).get(f"/slides/{slide.pk}/").content.decode()


@pytest.mark.slow
def test_a_unet_takes_the_segmenters_place_and_the_stage_forest_stays(films, cast):
    for patient in (1, 2):
        add_film(films, patient, by=cast.annotator, split="train")
    other = add_film(films, 3, by=cast.annotator, split="validation")
    version = quick(films, "unet", minutes=0.001)
    assert (version.card.method, version.card.mpp) == ("unet+forest", None)
    assert (version.folder / "segmenter" / "weights.safetensors").exists()
    assert {"dice", "balanced_accuracy"} <= {each["key"] for each in named(version.evaluation)["metrics"]}
    window = Window(0, 0, 100, 80, load_version(version).predictors[0].scale(to_slide_image(other)))
    assert load_version(version).predictors[0].predict(to_slide_image(other), window).map.shape == (1, 80, 100)
