"""Model files, archives and training sets of projects that learn classes which are no targets."""

import csv

import numpy as np
import pytest
from PIL import Image

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from tests.support.archives import archive_of, import_archive, no_trial, repacked  # noqa: F401
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from tests.training.import_export.test_models import exported, imported
from training.import_export.training_set_export import start_training_set_export
from training.methods.calls.rule import NOT_ASKED, UNDETERMINED
from training.rounds.proposal import propose_round
from training.rounds.snapshots import to_slide_image
from training.versions.cards import load_version
from training.versions.promotion import promote

pytestmark = pytest.mark.usefixtures("no_trial")


def project_of(classes, **options):
    return create_project(
        name="Other", template="tissue-regions", by=None, classes=classes, method="palette", **options
    )


def findings(slide):
    rows = slide.predictions.get().findings.filter(faint=False)
    return {(row.shape_class.name, row.x0, row.y0, row.x1, row.y1) for row in rows}


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def skin_version(by, **options):
    project = regions_project(by, **options)
    for split in ("train", "validation"):
        layered_slide(project, split, by, split=split)
    return train(project, "")


@pytest.fixture
def skin_file(cast, tmp_path):
    return exported(skin_version(cast.admin), tmp_path / "model.zip")


def test_a_model_without_a_target_finds_the_same_under_other_names_and_is_continued(cast, tmp_path):
    version = skin_version(cast.admin)
    other = project_of(["keratin", "Dermis", "epithelium"])
    slide = layered_slide(other, "same", split="validation")
    draw(slide, cast.admin, "epithelium", (50, 60, 200, 90))
    copy = imported(other, exported(version, tmp_path / "model.zip"), mapping="epidermis=epithelium")
    work()
    renamed = {"epidermis": "epithelium", "dermis": "Dermis"}
    at_home = findings(version.project.slides.first())
    assert findings(slide) == {(renamed[name], *box) for name, *box in at_home}
    assert (copy.promoted, slide.predictions.get().call) == (True, NOT_ASKED)
    assert (copy.evaluation.estimates["dice"].estimate, copy.card.call_rule.explanation) == (1, "")
    assert "It does not find keratin. Draw some, and a quick round adds that." in copy.evaluation.caveats

    draw(layered_slide(other, "taught", split="train"), cast.admin, "epithelium", (50, 60, 200, 90))
    assert propose_round(other).earlier == copy
    assert train(other, "", preset="quick").promoted


def test_a_model_of_cells_counts_the_same_elsewhere(cast, tmp_path):
    project = cells_project(cast.admin)
    slide_of_cells(project, "taught", cast.admin, split="train")
    other = cells_project(name="Other")
    slide = slide_of_cells(other, "new")
    imported(other, exported(train(project, ""), tmp_path / "model.zip"))
    work()
    assert slide.predictions.get().counts == {"lymphocyte": 3, "mitosis": 1}


def test_a_lacking_class_is_refused_with_advice_that_works(skin_file):
    other = project_of(["dermis", "epithelium"])
    with pytest.raises(CoverslipError, match=r"finds epidermis, for which .* as in epidermis=epithelium\.") as refusal:
        imported(other, skin_file)
    assert "target" not in str(refusal.value)
    assert imported(other, skin_file, mapping="epidermis=epithelium").promoted


def test_a_model_with_a_call_only_measures_in_a_project_without_one(cast, tmp_path):
    version = skin_version(cast.admin, targets=["epidermis"])
    other = project_of(["epidermis", "dermis"])
    slide = layered_slide(other, "new", cast.admin, split="validation")
    copy = imported(other, exported(version, tmp_path / "model.zip"))
    work()
    assert (copy.promoted, slide.predictions.get().call) == (True, NOT_ASKED)
    assert (copy.card.call_rule.supported, copy.card.call_rule.threshold) == (False, version.card.call_rule.threshold)


def test_a_model_without_a_call_makes_none_in_a_project_that_asks_for_one(skin_file, cast):
    other = project_of(["epidermis", "dermis"], targets=["epidermis"])
    slide = layered_slide(other, "new", cast.admin, split="validation")
    label_slide(slide=slide, answer="positive", by=None)
    copy = imported(other, skin_file)
    assert (copy.promoted, propose_round(other).earlier) == (False, copy)
    assert "finds epidermis but does not count that towards positive" in copy.verdict
    wait_for(promote(version=copy, by=None))
    work()
    assert slide.predictions.get().call == UNDETERMINED


def test_a_card_must_map_its_own_classes(skin_file):
    damaged = repacked(skin_file, {"card.json": lambda card: card["plans"]["segmenter"].update(regions=["fat"])})
    with pytest.raises(CoverslipError, match="regions that are not among its classes"):
        imported(project_of(["epidermis", "dermis"]), damaged)


def maps_of(version, slide):
    model = load_version(version)
    image = to_slide_image(slide)
    return model.finder.predict(image, image.grid(model.finder.scale(image))).map


@pytest.mark.slow
def test_a_unet_takes_its_further_classes_along_and_the_project_may_lack_some(project, cast, tmp_path):
    slide = annotated_slide(project, cast.admin, "taught", "train")
    draw(slide, cast.admin, "serum", (200, 200, 260, 260))
    draw(slide, cast.admin, "bacteria", (20, 200, 80, 260))
    version = train(project, "unet", preset="quick", minutes=0.001)
    classes = ["bacteria", "tinea"]
    other = create_project(name="Other", template="nail-histology", by=None, classes=classes, targets=["tinea"])
    copy = imported(other, exported(version, tmp_path / "model.zip"))
    assert copy.card.learnt == copy.card.maps == ["tinea", "serum", "bacteria"]
    assert np.array_equal(maps_of(copy, slide), maps_of(version, slide))

    draw(annotated_slide(other, cast.admin, "taught", "train"), cast.admin, "bacteria", (20, 200, 80, 260))
    successor = train(other, "unet", preset="quick", minutes=0.001)
    assert successor.card.plans["segmenter"].settings["earlier_outputs"] == [2]
    assert len(maps_of(successor, slide)) == 2


def test_an_archive_keeps_what_is_learnt_and_a_version_without_a_target(cast, tmp_path):
    project = skin_version(cast.admin).project
    project.classes.create(name="ink", colour="#123456", is_learnt=False)
    work()
    copy = import_archive(archive_of(project, tmp_path / "skin.zip"))
    assert dict(copy.classes.values_list("name", "is_learnt")) == {"epidermis": True, "dermis": True, "ink": False}
    assert (copy.makes_calls, copy.versions.get().map_ids) == (False, [row.pk for row in copy.classes.learnt()])
    assert findings(copy.slides.first()) == findings(project.slides.first())
    assert train(copy, "", preset="quick").promoted


def test_an_archive_from_before_further_classes_learns_only_its_targets(project, tmp_path):
    changes = {"tables/projects.shapeclass.jsonl": lambda row: row.pop("is_learnt")}
    copy = import_archive(repacked(archive_of(project, tmp_path / "nails.zip"), changes))
    assert [row.name for row in copy.classes.learnt()] == ["tinea"]


def exported_mask(project, folder):
    wait_for(start_training_set_export(project=project, by=None, out=folder))
    (row,) = table(folder / "images.csv")
    values = {row["class"]: int(row["value"]) for row in table(folder / "classes.csv") if row["learnt"] == "yes"}
    return np.asarray(Image.open(folder / row["mask"])), values


def test_a_mask_has_further_classes_where_their_extent_is_undisputed(project, cast, tmp_path):
    slide = add_slide(project, "clean", picture(400, 300))
    label_slide(slide=slide, answer="negative", by=None)
    draw(slide, cast.admin, "serum", (0, 0, 40, 40))
    draw(slide, cast.annotator, "bacteria", (30, 0, 70, 40))
    draw(slide, cast.admin, "serum", (100, 0, 140, 40), kind="box")
    mask, values = exported_mask(project, tmp_path / "set")
    assert mask[5, [10, 35, 50, 120, 200]].tolist() == [values["serum"], 255, values["bacteria"], 255, 0]


def test_a_negative_label_makes_no_background_among_tissue_regions(cast, tmp_path):
    project = regions_project(cast.admin, method="regions", targets=["epidermis"])
    slide = layered_slide(project, "clean")
    label_slide(slide=slide, answer="negative", by=None)
    draw(slide, cast.admin, "dermis", (0, 150, 40, 190), kind="box")
    mask, values = exported_mask(project, tmp_path / "set")
    assert mask[160, [10, 200]].tolist() == [values["dermis"], 255]
