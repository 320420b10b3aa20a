"""Projects that give each image one label, on synthetic growth patterns."""

from dataclasses import replace

import numpy as np
import pytest
import pyvips

from annotations.labels.answers import label_slide
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.demo import patterns
from tests.support.helpers import GLASS, add_slide, class_id, picture, quietly, save_pyramid, train, work
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.fields import sample_fields
from training.methods.ensemble.method import METHOD
from training.methods.ensemble.recipes import MOBILENET
from training.methods.interface import Request

LIGHT = {"preset": "quick", "options": {"members": MOBILENET}}
PART = METHOD.parts[0]
TISSUE = (6000, 400, 7200, 1100)


def labels_project(by, classes=patterns.CLASSES, name="Patterns"):
    return create_project(name=name, template="image-labels", by=by, classes=classes)


def add_patterns(project, names, splits=("train", "train", "train", "validation")):
    for name in names:
        random = np.random.default_rng(patterns.CLASSES.index(name))
        for number, split in enumerate(splits):
            slide = add_slide(project, f"{name}-{number}", patterns.make_field(random, name), split=split, mpp=2.0)
            label_slide(slide=slide, answer=name, by=None)


def save_whole_slide(path, pattern, seed=0):
    """A piece of tissue at `TISSUE`, on glass that is too wide to be shrunk to one picture."""
    x0, y0, x1, y1 = TISSUE
    pixels = np.full((1400, 9000, 3), GLASS, np.uint8)
    pixels[y0:y1, x0:x1] = patterns.make_field(np.random.default_rng(seed), pattern, x1 - x0, y1 - y0)
    return save_pyramid(path, pixels, mpp=patterns.MPP)


def change_class(client, project, name, /, **changes):
    return client.patch(f"/api/classes/{class_id(project, name)}/", changes, "application/json")


def test_a_label_follows_its_class_until_a_round_has_used_it(cast, signed_in):
    admin = signed_in(cast.admin)
    project = labels_project(cast.admin, ["nodlar", "adenoid"])
    slide = add_slide(project, "a", picture(40, 40))
    label_slide(slide=slide, answer="nodlar", by=cast.admin)
    assert "meaning of its own" in change_class(admin, project, "nodlar", name="Negative").json()["detail"]
    assert "two or more" in admin.delete(f"/api/classes/{class_id(project, 'adenoid')}/").json()["detail"]
    assert change_class(admin, project, "nodlar", name="nodular").status_code == 200
    admin.post(f"/api/projects/{project.pk}/classes/", {"name": "other", "colour": "#123456"}, "application/json")
    assert "label of 1 image" in admin.delete(f"/api/classes/{class_id(project, 'nodular')}/").json()["detail"]
    assert admin.delete(f"/api/classes/{class_id(project, 'adenoid')}/").status_code == 204
    slide.refresh_from_db()
    assert (slide.project.answers, slide.label, slide.labels.get().answer) == (["nodular", "other"], *["nodular"] * 2)


@pytest.mark.slow
def test_two_classes_then_a_third_and_a_model_file(cast, signed_in, tmp_path):
    admin = signed_in(cast.admin)
    project = labels_project(cast.admin, patterns.CLASSES[:2])
    add_patterns(project, patterns.CLASSES[:2])
    new = add_slide(project, "new", patterns.make_field(np.random.default_rng(9), "adenoid"), mpp=2.0)
    assert train(project, "", **LIGHT).promoted
    assert "a round or a study has used it" in change_class(admin, project, "nodular", name="solid").json()["detail"]

    admin.post(f"/api/projects/{project.pk}/classes/", {"name": "adenod", "colour": "#123456"}, "application/json")
    assert change_class(admin, project, "adenod", name="adenoid").status_code == 200
    work()
    assert "has not learnt adenoid" in new.predictions.get().reason
    project.refresh_from_db()
    add_patterns(project, ["adenoid"])
    version = train(project, "", **LIGHT)
    assert "cannot be compared" in version.verdict
    admin.post(f"/api/versions/{version.pk}/promote/")
    work()
    assert new.predictions.get(version=version, version__promoted=True).call == "adenoid"

    wait_for(start_model_export(version=version, by=None, out=tmp_path / "model.zip"))
    elsewhere = labels_project(cast.admin, patterns.CLASSES[::-1], "Another laboratory")
    there = add_slide(elsewhere, "there", patterns.make_field(np.random.default_rng(8), "infiltrative"), mpp=2.0)
    wait_for(start_model_import(project=elsewhere, path=tmp_path / "model.zip", by=None))
    work()
    assert there.predictions.get().call == "infiltrative"


@pytest.mark.slow
def test_ten_classes_from_a_manifest_with_the_least_sure_first_in_the_worklist(cast, signed_in, tmp_path):
    random = np.random.default_rng(0)
    tints = {f"Type {number}": random.uniform(0.3, 1, 3) for number in range(10)}
    project = labels_project(cast.admin, list(tints))
    rows = ["File;Patient;Diagnosis;Split"]
    for name, tint in tints.items():
        for number, split in enumerate(["train", "train", "validation", ""]):
            pixels = (patterns.make_field(random, "infiltrative", 96, 96) * tint).astype(np.uint8)
            pyvips.Image.new_from_array(pixels).pngsave(str(tmp_path / f"{name} {number}.png"))
            rows.append(f"{name} {number}.png;{name} {number};{name.upper() if split else ''};{split}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    paths = list(map(str, tmp_path.glob("*.png")))
    wait_for(start_slide_import(project=project, paths=paths, manifest=tmp_path / "manifest.csv", by=None))
    version = train(project, "", **LIGHT)
    work()
    assert version.evaluation.metrics[0].value.estimate >= 0.8
    listed = signed_in(cast.admin).get(f"/api/projects/{project.pk}/worklist/").json()["results"]
    assert sum(row["slide_name"].startswith(row["call"]) for row in listed) >= 8
    scores = [row["score"] for row in listed]
    assert (len(scores), scores) == (10, sorted(scores))


@pytest.mark.slow
def test_a_model_of_single_images_judges_a_whole_slide_by_fields_of_its_tissue(cast, tmp_path):
    project = labels_project(cast.admin)
    add_patterns(project, patterns.CLASSES)
    train(project, "", **LIGHT)
    path = save_whole_slide(tmp_path / "whole.tif", "adenoid")
    wait_for(start_slide_import(project=project, paths=[str(path)], by=None))
    work()
    prediction = project.slides.get(name="whole.tif").predictions.get()
    assert (prediction.call, prediction.score > 0.7) == ("adenoid", True)
    assert "its label is the mean of" in prediction.reason
    shown = prediction.findings.filter(faint=False)
    assert {finding.shape_class.name for finding in shown} == {"adenoid"}
    assert all(finding.x0 > 5900 and finding.x1 < 7300 for finding in shown)


@pytest.mark.slow
def test_it_learns_from_whole_slides_without_shrinking_them_to_one_picture(tmp_path):
    examples = []
    for number, pattern in enumerate(patterns.CLASSES[:2] * 3):
        path = save_whole_slide(tmp_path / f"{number}.tif", pattern, number)
        image = SlideImage(path, 9000, 1400, patterns.MPP, cache=tmp_path / str(number))
        examples.append(Example(number, str(number), str(number), image, pattern))
    names = patterns.CLASSES[:2]
    data = Dataset(names, names, examples[:4], examples[4:], answers=names)
    assert PART.problems(data) == []
    plan = PART.plan(data, Request(**LIGHT))
    assert "at 2 µm a pixel" in plan.summary
    assert PART.plan(data, Request(options={"magnification": "2.5x"})).mpp == 4
    PART.fit(data, plan, tmp_path, quietly)
    ensemble = PART.load(plan, tmp_path)
    assert PART.evaluate(ensemble, data, tmp_path, quietly).metrics[0].value.estimate == 1
    assert ensemble.out_of_fold_scores(0)["nodular"] > 0.5
    fields = sample_fields(examples[0].image, ensemble.recipe)
    assert {(field.width, field.scale) for field in fields} == {(256, 1)}

    screening = replace(data, answers=[*names, "negative"])
    assert "Screening is for camera images" in PART.problems(screening)[0].message
