"""What every method gets from the product with no line written for it there, and what it owes in return.

To hold a new method to it, add a row to `METHODS`, and to `WITHOUT_CALLS` if it needs no target.
All images are synthetic.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest

from annotations.labels.answers import label_slide
from annotations.shapes.models import Revision
from coverslip.imaging.sources import Source
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.archive import importer
from coverslip_ops.archive.contents import CARRIED, project_rows
from coverslip_ops.erasure.eraser import erase
from coverslip_site.demo import fluorescence
from coverslip_site.demo.stacks import make_stack
from studies.design.stages import close_study, open_study, predict_cases
from studies.reading.voting import hand_in
from studies.reports.study_data import study_results
from tests.support.archives import archive_of, import_archive, members_of
from tests.support.films import add_film
from tests.support.general import CELLS as CELL_BOXES
from tests.support.general import layered_slide, slide_of_cells
from tests.support.helpers import add_slide, annotated_slide, draw, named, picture, train, work
from tests.support.studies import draft, reading_of, vote
from tests.support.training.evaluations import evaluated
from tests.training.import_export.test_models import exported, imported
from tests.training.methods.ensemble.test_ensemble import LIGHT
from training.import_export import model_import
from training.methods.calls.rule import NOT_ASKED
from training.methods.cells import recipes as cell_recipes
from training.methods.inference.sandbox import check_models_in_process
from training.methods.inference.scan import Scan
from training.methods.regions import recipes as region_recipes
from training.methods.registry import get_method, installed
from training.methods.unet import recipes
from training.model_report.cohort import Cohort
from training.model_report.report import ModelReport
from training.review.answers import answer_review_items
from training.review.handout import take_review_items
from training.rounds.proposal import propose_round
from training.rounds.snapshots import to_slide_image
from training.versions.cards import load_version

BOX = (100, 100, 160, 130)


def section(project, number, split, by):
    if by:
        return annotated_slide(project, by, f"section-{number}", split)
    return add_slide(project, f"section-{number}", picture(400, 300, [BOX]), split=split)


def film(project, number, split, by):
    return add_film(project, number, by=by, split=split)


def stack(project, number, split, by):
    made = make_stack(number, fungi=8, debris=3, width=400, height=300)
    with tempfile.TemporaryDirectory() as folder:
        made.save(path := Path(folder) / f"stack-{number}.tif")
        slide, _ = import_slide(project=project, source=Source(path), row=ManifestRow(split=split), by=None)
    for item in made.fungi if by else ():
        draw(slide, by, item.name, item.geometry.bounds, kind="box")
    if by:
        draw(slide, by, None, (0, 0, 400, 300))
    return slide


def dark_cells(project, number, split, by):
    boxes = [box for _, box in CELL_BOXES]
    if by:
        return annotated_slide(project, by, f"cells-{number}", split, boxes)
    return add_slide(project, f"cells-{number}", picture(400, 300, boxes), split=split)


def layers(project, number, split, by):
    return layered_slide(project, f"layers-{number}", by, split=split)


def scattered_cells(project, number, split, by):
    return slide_of_cells(project, f"cells-{number}", by, split=split)


def labelled(pixels_of):
    def pair(project, number, split, by):
        for label in ("negative", "positive") if by else ("positive",):
            slide = add_slide(project, f"{label}-{number}", pixels_of(number, label == "positive"), split=split)
            if by:
                label_slide(slide=slide, answer=label, by=by)
        return slide

    return pair


def shaded(number, positive):
    return picture(200, 200, [(10, 10, 190, 190)] * positive)


def glowing(number, positive):
    glow = fluorescence.make_background(random := np.random.default_rng(number), 224, 160)
    for place in [(50, 50), (170, 60), (110, 120)] * positive:
        fluorescence.draw_yeast(glow, np.array(place, float), random)
    return fluorescence.photograph(glow, random)


@dataclass(frozen=True)
class Trial:
    """`add` makes a positive slide, with all that the method learns from if somebody is given to mark it."""

    template: str
    add: Callable
    has_map: bool = True
    has_findings: bool = True
    options: dict = field(default_factory=dict)
    classes: tuple = ()
    answer: str = "positive"


METHODS = {
    "darkness": Trial("nail-histology", section),
    "brightness": Trial("nail-histology", labelled(shaded), has_map=False, has_findings=False),
    "palette": Trial("nail-histology", section),
    "dots": Trial("nail-histology", section, has_map=False),
    "unet": Trial("nail-histology", section),
    "regions": Trial("nail-histology", section),
    "cells": Trial("nail-histology", dark_cells, has_map=False),
    "forest": Trial("malaria-film", film),
    "focal-stack": Trial("focal-stack", stack, has_map=False),
    "ensemble": Trial("fungal-screening", labelled(glowing), options=LIGHT),
}
LAYERS = Trial("tissue-regions", layers, classes=("epidermis", "dermis"), answer="dermis")
CELLS = Trial("cells", scattered_cells, has_map=False, classes=("lymphocyte", "mitosis"), answer="lymphocyte")
WITHOUT_CALLS = {
    "palette": LAYERS,
    "regions": LAYERS,
    "dots": CELLS,
    "cells": CELLS,
}
TRIALS = [*METHODS.items(), *WITHOUT_CALLS.items()]


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """A schedule that is short and heeds no clock, and trials without the wait for a process of their own."""
    short = {"batch": 6, "crop_px": 48, "max_seconds": None}
    monkeypatch.setitem(recipes.RECIPES, "quick", replace(recipes.RECIPES["quick"], steps=30, checks=1, **short))
    monkeypatch.setattr(recipes, "CONTINUED", replace(recipes.CONTINUED, steps=2, **short))
    short = {"batch": 4, "crop_px": 64, "max_seconds": None}
    monkeypatch.setitem(region_recipes.RECIPES, "quick", replace(region_recipes.QUICK, steps=40, checks=1, **short))
    monkeypatch.setattr(region_recipes, "CONTINUED", replace(region_recipes.CONTINUED, steps=2, **short))
    monkeypatch.setitem(cell_recipes.RECIPES, "quick", replace(cell_recipes.QUICK, steps=80, **short))
    monkeypatch.setattr(cell_recipes, "CONTINUED", replace(cell_recipes.CONTINUED, steps=2, **short))
    monkeypatch.setattr(importer, "check_models_in_sandbox", lambda folders: None)
    monkeypatch.setattr(model_import, "check_models_in_sandbox", check_models_in_process)


def test_no_method_is_left_out(home):
    assert METHODS.keys() == installed().keys()


@pytest.mark.slow
@pytest.mark.parametrize(("method", "row"), TRIALS, ids=[f"{method}-{row.template}" for method, row in TRIALS])
def test_it_goes_the_whole_circle(method, row, cast, signed_in, tmp_path):
    by = cast.admin
    client = signed_in(by)
    own = {"classes": row.classes, "method": method} if row.classes else {}
    project = create_project(name="There", template=row.template, by=by, **own)
    splits = [("train", by), ("validation", by), ("train", None), ("test", None)]
    *_, new, tested = (row.add(project, number, *split) for number, split in enumerate(splits, 1))
    first = train(project, method, preset="quick", options=row.options)
    work()

    the_round_reports_each_parts_gate_metric(first, client)
    the_viewer_gets_a_call_and_an_overlay(new, row, client)
    the_model_is_compared_with_readers(first, tested, row.answer)
    it_is_scored_on_the_test_cases_and_their_subgroups(first, row, by, client)
    the_queue_asks_and_the_next_round_meets_the_gate(first, new, by)
    it_judges_the_same_wherever_it_goes_and_can_go_on(first, tmp_path)
    it_forgets_the_names_of_erased_cases(project, client)
    the_round_after_an_erasure_starts_afresh(project, method, row, by)


def the_round_reports_each_parts_gate_metric(version, client):
    metrics, page = {each["key"]: each for each in named(version.evaluation)["metrics"]}, f"/rounds/{version.round_id}/"
    assert version.promoted
    for part in get_method(version.card.method).parts:
        metric = metrics[part.gate_metric]
        assert part.gate_value(np.array([*metric["counts"].values()], float)) == metric["value"]["estimate"] > 0.6
        assert metric["title"] in client.get(page).text
        stored = (each for each in (version.folder / part.name).rglob("*") if each.is_file() and each.stat().st_size)
        assert {each.suffix for each in stored} <= {".safetensors", ".json", ".png"}


def the_viewer_gets_a_call_and_an_overlay(slide, row, client):
    live = client.post(f"/api/slides/{slide.pk}/live/", {"x": 0, "y": 0}).json()
    url = f"/api/predictions/{live['overlay']['id']}"
    assert live["verdict"]["call"] == ("positive" if slide.project.makes_calls else NOT_ASKED)
    assert (client.get(f"{url}/maps/0/0/0/0/").status_code == 200) == row.has_map
    assert (client.get(f"{url}/findings/").json()["count"] > 0) == row.has_findings


def the_model_is_compared_with_readers(version, slide, answer):
    if version.project.makes_calls:
        label_slide(slide=slide, answer=answer, by=None)
    study = draft(version.project, [slide], readers="AB")
    predict_cases(study=study)
    work()
    open_study(study=study, by=None)
    for reader in "AB":
        vote(study, reader, [answer])
        hand_in(reading=reading_of(study, reader))
    close_study(study=study, by=None)
    assert (study.version, study.items.get().model_answer) == (version, answer)
    assert study_results(study).models[0].cases == 1


def it_is_scored_on_the_test_cases_and_their_subgroups(version, row, by, client):
    project = version.project
    slide = row.add(project, 6, "test", by)
    if project.makes_calls and not slide.labels.exists():
        label_slide(slide=slide, answer=row.answer, by=None)
    project.cases.update(scanner="One scanner")
    project.cases.filter(pk=slide.case_id).update(lab="Bonn")
    stored = evaluated(project)
    by_lab, by_scanner = stored.breakdowns[:2]
    figures = stored.evaluation.estimates
    of_all = {metric.key: metric.value for metric in by_scanner.subgroups[0].metrics}
    assert of_all == {key: figures[key] for key in of_all}
    for part in version.card.parts:
        assert of_all[part.gate_metric].estimate > 0.6
        assert {metric.key: metric.value.n for metric in by_lab.subgroups[0].metrics}[part.gate_metric] == 1
    assert ("slide_sensitivity" in figures) == project.makes_calls
    assert stored.pictures.count() == len(stored.evaluation.mistakes)
    assert "Bonn" in client.get(f"/evaluations/{stored.pk}/?by=lab").text
    report = ModelReport(Cohort(stored.version, stored)).document().decode()
    assert get_method(version.card.method).title in report
    assert "this machine" not in report  # a plan's forecast of time is left out


def the_queue_asks_and_the_next_round_meets_the_gate(first, slide, by):
    project, method = first.project, first.card.method
    spot = next(each for each in take_review_items(project=project, by=by, count=99) if each.slide == slide)
    answer = {"answer": "label", "label": "positive"} if spot.kind == "slide" else {"answer": "accept"}
    answer_review_items(project=project, spots=[spot.pk], by=by, **answer)
    assert spot.kind == "slide" or Revision.objects.classed().filter(slide=slide, shape__origin="accepted").exists()
    second = train(project, method, preset="quick")
    assert set(named(second.card.learnt_from)) - set(named(first.card.learnt_from)) == {slide.case.name}
    assert [each["rival"] for each in second.gate["comparisons"]] == [first.number] * len(get_method(method).parts)
    assert second.promoted == (second.gate["outcome"] == "passed")


def it_judges_the_same_wherever_it_goes_and_can_go_on(there, folder):
    def judged(version):
        scan = Scan(
            load_version(version), to_slide_image(version.project.slides.get(name=name)), folder / f"scan-{version.pk}"
        )
        return list(scan.regions(scan.cells)), scan.finish()

    def figures(version):
        return [each["value"]["estimate"] for each in named(version.evaluation)["metrics"]]

    project, file = there.project, exported(there, folder / "model.zip")
    names, contents = project.slides.values_list("name", flat=True), b"".join(members_of(file).values())
    assert not [name for name in names if name.encode() in contents]
    copy, name = import_archive(archive_of(project, folder / "project.zip")), max(names)
    here = imported(copy, file)
    assert judged(there) == judged(copy.versions.get(number=there.number)) == judged(here)
    assert figures(here) == figures(there)
    proposal = propose_round(copy, there.card.method)
    assert (proposal.earlier, proposal.plans("quick").keys()) == (here, there.card.plans.keys())


def the_round_after_an_erasure_starts_afresh(project, method, row, by):
    row.add(project, 5, "train", by)
    newest = project.versions.first()
    proposal = propose_round(project, method)
    plans = proposal.plans("quick", options=row.options)
    assert (proposal.earlier, proposal.passed_over) == (None, newest)
    assert not [name for name, plan in plans.items() if plan.continues or plan.keeps]


def it_forgets_the_names_of_erased_cases(project, client):
    def named():
        rows = (str(list(project_rows(table, project, every=True).values_list())) for table in CARRIED)
        files = (each.read_text() for version in project.versions.all() for each in version.folder.rglob("*.json"))
        text = "".join([*rows, *files])
        return [case.name for case in cases if case.name in text]

    cases = list(project.cases.filter(split_fixed=True))
    assert len(named()) > 2
    for case in cases:
        wait_for(erase(subject=case, by=None))
    assert named() == []
    assert all("which was erased" in client.get(f"/rounds/{each.pk}/").text for each in project.rounds.all())
