"""The gate and the calls, when the learnt classes or the targets of a project without a call change."""

from dataclasses import replace

import pytest

from coverslip.projects.classes import add_class, update_class
from coverslip_ops.catalog.corrections import changing_classes
from tests.plugins import PaletteMapper
from tests.support.general import COLOURS, LAYERS, painted, regions_project
from tests.support.helpers import add_slide, draw, train, work
from training.methods.calls.rule import UNDETERMINED
from training.rounds.proposal import propose_round

KERATIN = ("keratin", (0, 0, 400, 40))


@pytest.fixture
def skin(cast, monkeypatch):
    """Three layers on a training and a validation slide, of which the promoted version has learnt two."""
    monkeypatch.setitem(COLOURS, "keratin", (250, 200, 60))
    project = regions_project(cast.admin)
    for split, width in (("train", 400), ("validation", 390)):
        slide = add_slide(project, split, painted([KERATIN, *LAYERS], width), split=split)
        for name, (x0, y0, _, _) in LAYERS:
            draw(slide, cast.admin, name, (x0 + 50, y0 + 20, x0 + 200, y0 + 50))
    assert train(project, "").promoted
    return project


def change(project, class_name, **fields):
    with changing_classes(project):
        update_class(shape_class=project.classes.get(name=class_name), by=None, **fields)
    project.refresh_from_db()


def add_keratin(project, by, name="keratin"):
    add_class(project=project, by=None, name=name, colour="#123456")
    for slide in project.slides.all():
        draw(slide, by, name, (50, 5, 200, 35))


def scores(version):
    (comparison,) = version.gate["comparisons"]
    return comparison["before"], comparison["after"]


def test_a_version_that_lacks_a_new_class_loses_to_its_successor(skin, cast):
    add_keratin(skin, cast.admin)
    version = train(skin, "")
    assert version.promoted
    assert scores(version) == pytest.approx((2 * 2 / (2 + 3), 1))
    assert version.verdict.endswith("Unlike version 1, it finds keratin.")


def test_a_new_class_does_not_carry_a_worse_version_through_the_gate(skin, cast, monkeypatch):
    add_keratin(skin, cast.admin)
    fit = PaletteMapper.fit
    monkeypatch.setattr(PaletteMapper, "fit", lambda self, data, *rest: fit(self, replace(data, train=[]), *rest))
    version = train(skin, "")
    assert not version.promoted
    assert version.verdict.startswith("Held as worse")


def test_a_class_that_is_no_longer_learnt_counts_for_neither_version(skin):
    change(skin, "epidermis", is_learnt=False)
    version = train(skin, "")
    assert (version.promoted, scores(version), version.card.maps) == (True, (1, 1), ["dermis"])


def test_a_renamed_class_is_the_same_and_its_old_name_may_go_to_a_new_one(skin, cast):
    change(skin, "epidermis", name="epithelium")
    add_keratin(skin, cast.admin, name="epidermis")
    assert scores(train(skin, "")) == pytest.approx((2 * 2 / (2 + 3), 1))


def test_a_call_that_is_asked_for_later_takes_one_round_and_no_new_shapes(skin):
    work()
    change(skin, "epidermis", is_target=True)
    slide = skin.slides.first()
    waiting = slide.predictions.get()
    assert waiting.call == UNDETERMINED
    assert "finds epidermis, but was trained before that counted towards positive" in waiting.reason
    assert propose_round(skin).earlier.number == 1

    version = train(skin, "")
    work()
    assert (version.promoted, scores(version)) == (True, (1, 1))
    assert version.verdict.endswith("Unlike version 1, it counts epidermis towards positive.")
    assert slide.predictions.get(version=version).call == "positive"


def test_a_target_of_which_nothing_was_drawn_is_said_not_to_be_learnt(skin):
    add_class(project=skin, by=None, name="tumour", colour="#123456")
    version = train(skin, "")
    work()
    change(skin, "tumour", is_target=True)
    assert "has not learnt tumour" in version.predictions.first().reason
