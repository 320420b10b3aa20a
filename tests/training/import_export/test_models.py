import json
import shutil
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from tests.plugins import DarknessSegmenter
from tests.support.archives import members_of, no_trial, repacked  # noqa: F401
from tests.support.helpers import add_slide, annotated_slide, draw, named, picture, train, work
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.versions.promotion import promote

NAMES = ("Mustermann", "Beispiel")


def exported(version, path):
    wait_for(start_model_export(version=version, by=None, out=path))
    return path


def imported(project, path, **options):
    job = wait_for(start_model_import(project=project, path=path, by=None, **options))
    return project.versions.get(number=job.result["version"])


@pytest.fixture
def model_file(project, cast, tmp_path):
    for name, split in zip(NAMES, ("train", "validation"), strict=True):
        slide = annotated_slide(project, cast.admin, f"{name}-scan", split, case=f"{name}-case", lab=f"{name}-lab")
        label_slide(slide=slide, answer="positive", by=None)
    return exported(train(project, seed=3), tmp_path / "model.zip")


@pytest.fixture
def other(home):
    return create_project(name="Other", template="nail-histology", by=None)


@pytest.fixture
def continuing(monkeypatch):
    """Makes the test method go on from an earlier version in quick rounds, and returns what `fit` was given."""
    plan, earlier = DarknessSegmenter.plan, []

    def plan_on(self, data, request):
        return replace(plan(self, data, request), continues=request.preset == "quick" and request.earlier is not None)

    monkeypatch.setattr(DarknessSegmenter, "plan", plan_on)
    monkeypatch.setattr(DarknessSegmenter, "fit", lambda self, data, *_: earlier.append(data.earlier))
    return earlier


def test_the_file_names_no_case_slide_or_laboratory(model_file):
    members = members_of(model_file)
    assert not [name for name in NAMES if name.encode() in b"".join(members.values())]
    card = json.loads(members["card.json"])
    assert (card["learnt_from"], len(card["seen_files"])) == (["imported case 1"], 2)
    assert card["origin"]["metrics"][0]["value"]["estimate"] == pytest.approx(0.95)


def test_what_a_method_has_stored_about_slides_stays_behind(model_file, project, tmp_path, monkeypatch):
    monkeypatch.setattr(DarknessSegmenter, "about_slides", {"examples.json": []})
    version = project.versions.get()
    (version.folder / "segmenter/examples.json").write_text('["Found in Mustermann-scan.png"]')
    assert members_of(exported(version, tmp_path / "b.zip"))["segmenter/examples.json"] == b"[]"
    (version.folder / "segmenter/examples.json").rename(version.folder / "segmenter/notes.json")
    with pytest.raises(CoverslipError, match="names the slide Mustermann"):
        exported(version, tmp_path / "c.zip")
    assert not (tmp_path / "c.zip").exists()


def test_another_project_predicts_with_it_and_shows_it(model_file, other, cast, signed_in):
    other.memberships.create(user=cast.admin, role="admin")
    slide, client = add_slide(other, "new", picture(400, 300, [(10, 10, 150, 90)])), signed_in(cast.admin)
    file = SimpleUploadedFile("model.zip", model_file.read_bytes())
    job = client.post(f"/api/projects/{other.pk}/model-imports/", {"file": file}).json()
    work()
    version, prediction = other.versions.get(), slide.predictions.get()
    assert (version.number, version.promoted, version.round) == (1, True, None)
    assert prediction.call == "positive"
    assert prediction.findings.get(faint=False).shape_class == other.classes.get(name="tinea")
    assert "came with the model" in version.card.call_rule.explanation
    link = f"/versions/{version.pk}/"
    for page in (f"/jobs/{job['id']}/", *(f"/projects/{other.pk}/{name}" for name in ("", "rounds/", "worklist/"))):
        assert link in client.get(page).text, page
    assert "version 1 of the project Nails" in client.get(link).text
    assert client.post(f"/api/slides/{slide.pk}/live/", {"x": 0, "y": 0}).json()["verdict"]["call"] == "positive"
    assert client.get(f"/api/projects/{other.pk}/versions/").json()["results"][0]["number"] == 1

    job = client.post(f"/api/projects/{other.pk}/model-exports/").json()
    work()
    assert "other-version-1.model.zip" in client.get(f"/api/jobs/{job['id']}/download/")["Content-Disposition"]


@pytest.mark.usefixtures("no_trial")
class TestOnceItIsIn:
    def test_a_quick_round_goes_on_from_it_and_has_to_beat_it(self, model_file, other, cast, continuing):
        version = imported(other, model_file)
        for split in ("train", "validation"):
            annotated_slide(other, cast.admin, split, split)
        worse = train(other, preset="quick", seed=20)
        assert continuing == [version.folder / "segmenter"]
        assert (worse.number, worse.promoted, named(worse.card.learnt_from)) == (2, False, ["imported case 1", "train"])
        assert worse.gate["comparisons"][0]["before"] == pytest.approx(0.95)
        assert worse.card.seen_files == version.card.seen_files
        assert train(other, preset="quick").promoted

    def test_it_is_compared_but_replaces_a_promoted_version_only_by_hand(self, model_file, other, cast):
        for split in ("train", "validation"):
            slide = annotated_slide(other, cast.admin, split, split, dark=[(100, 100, 160, 110)])
        label_slide(slide=slide, answer="positive", by=None)
        own, version = train(other, seed=20), imported(other, model_file)
        assert (version.number, version.promoted) == (2, False)
        assert not [each for each in version.evaluation.caveats if "already seen" in each]
        assert "Dice 0.950 against 0.667 for version 1" in version.verdict
        wait_for(promote(version=version, by=None))
        version.refresh_from_db()
        assert version.promoted
        # The threshold that it came with would have missed this laboratory's positive slide.
        assert version.card.call_rule.threshold == pytest.approx(own.card.call_rule.threshold, rel=0.05)
        assert version.seen_cases == {slide.case_id}

    def test_it_knows_the_slides_it_has_seen_under_any_name(self, model_file, project, other, tmp_path):
        version, seen = imported(other, model_file), project.slides.first()
        add_slide(other, "unseen", picture(400, 300))
        source = Source(shutil.copy(seen.folder / "original" / seen.name, tmp_path / "renamed.png"))
        slide, _ = import_slide(project=other, source=source, row=ManifestRow(split="test"), by=None)
        assert version.seen_cases == {slide.case_id}
        assert "already seen 1 held-out case" in imported(other, model_file).evaluation.caveats[-1]

    def test_classes_go_by_name_in_any_order_or_by_a_mapping(self, home, cast, tmp_path, continuing):
        def taught(name, classes):
            made = create_project(name=name, template="nail-histology", by=None, classes=classes)
            slide = add_slide(made, "a", picture(400, 300, [(10, 10, 50, 50)]), split="train")
            draw(slide, cast.admin, classes[-1], (10, 10, 50, 50))
            draw(slide, cast.admin, None, (0, 0, 400, 300))
            return made

        file, here = (
            exported(train(taught("There", ["hypha", "yeast"])), tmp_path / "m.zip"),
            taught("Here", ["Yeast", "Faden"]),
        )
        with pytest.raises(CoverslipError, match="finds hypha, which the project has not as a target"):
            imported(here, file)
        version = imported(here, file, mapping="hypha=faden")
        work()
        assert here.slides.get().predictions.get().findings.get(faint=False).shape_class.name == "Faden"
        assert train(here, preset="quick").card.targets == ["Faden", "Yeast"]
        assert continuing[-1] == version.folder / "segmenter"

    def test_one_that_knows_only_some_targets_makes_no_calls_unasked(self, model_file, other):
        other.classes.filter(name="serum").update(is_target=True)
        version = imported(other, model_file)
        assert not version.promoted
        assert "does not find serum" in version.evaluation.caveats[0]

    def test_a_strangers_file_is_refused_before_anything_reads_it(self, model_file, other, home):
        def in_settings(value):
            return {"card.json": lambda card: card["plans"]["segmenter"]["settings"].update(encoder=value)}

        cases = [
            *(
                (in_settings(name), "outside the model")
                for name in ("hf-hub:a/b", "HF_HUB:a/b", "local-dir:a", "../a", "/a")
            ),
            ({"segmenter/members.json": b'{"a": ["http://localhost/x"]}'}, "outside the model"),
            ({"segmenter/weights.safetensors": b"\x80\x04pickle"}, "holds no weights"),
            ({"segmenter/../../x.json": b"1"}, "outside its folder"),
            ({"card.json": lambda card: card.update(method="os:system")}, "not installed here"),
            (
                {"card.json": lambda card: card["plans"].update({"..": card["plans"]["segmenter"]})},
                "parts that the method",
            ),
            ({"card.json": lambda card: card.update(mpp=1e-9)}, "wrong mpp"),
            ({"card.json": lambda card: card["call_rule"].update(threshold="high")}, "wrong call_rule"),
            ({"card.json": lambda card: card.update(format=3)}, "newer Coverslip"),
            ({"card.json": lambda card: card["call_rule"]["reference"].update(colours=[2**20])}, "wrong call_rule"),
            ({"card.json": b"[]"}, "missing or wrong"),
        ]
        for changes, cause in cases:
            with pytest.raises(CoverslipError, match=cause):
                imported(other, repacked(model_file, changes))
        assert not other.versions.exists()
        assert not (home / "models" / str(other.pk)).exists()
        version = imported(other, repacked(model_file, {"segmenter/checkpoint.pt": b"x", "run.py": b"x"}))
        assert {path.name for path in version.folder.rglob("[!.]*")} == {"card.json", "segmenter", "fitted"}


@pytest.mark.slow
def test_a_real_network_passes_its_trial_and_is_fine_tuned_elsewhere(project, other, cast, tmp_path):
    for each in (project, other):
        annotated_slide(each, cast.admin, "a", "train")
    imported(other, exported(train(project, "unet", preset="quick", minutes=0.001), tmp_path / "model.zip"))
    tuned = train(other, "unet", preset="quick", minutes=0.001)
    assert (tuned.card.continues, tuned.card.plans["segmenter"].settings["generation"]) == (1, 1)
