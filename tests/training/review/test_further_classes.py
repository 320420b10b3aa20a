"""Where a method maps further classes beside its targets, the queue and the gallery stay about the targets."""

from dataclasses import replace

import pytest

from tests.plugins import DotPredictor, PaletteMapper, PalettePredictor
from tests.support.helpers import add_slide, class_id, draw, picture, train, work
from tests.support.squares import record_tiles_read, reply, spots_on, stored
from training.methods.interface import Plan

FURTHER = ["cornified nail", "serum"]
TINEA = (100, 100, 130, 120)
SERUM = (140, 100, 170, 130)


def section(project, name):
    pixels = picture(1100, 300, [TINEA])
    pixels[100:130, 140:170] = (200, 60, 120)
    return add_slide(project, name, pixels, split="train")


@pytest.fixture
def new(project, cast, monkeypatch):
    def fit(self, data, *rest, real=PaletteMapper.fit):
        real(self, replace(data, targets=["tinea", *FURTHER]), *rest)

    monkeypatch.setattr(PaletteMapper, "needs_target", True)
    monkeypatch.setattr(PaletteMapper, "classifies", True)
    monkeypatch.setattr(PaletteMapper, "view", lambda self, data: data)
    monkeypatch.setattr(PaletteMapper, "plan", lambda self, data, request: Plan("", 1, regions=FURTHER))
    monkeypatch.setattr(PaletteMapper, "fit", fit)
    monkeypatch.setattr(PalettePredictor, "classify", DotPredictor.classify, raising=False)
    taught = section(project, "taught")
    for name, box in [("tinea", TINEA), ("serum", SERUM), ("cornified nail", (20, 200, 90, 250))]:
        draw(taught, cast.admin, name, box)
    return section(project, "new")


def test_a_confirmed_square_stores_the_target_and_no_unseen_serum(project, cast, new, monkeypatch):
    read = record_tiles_read(monkeypatch)
    train(project, "palette")
    work()
    tinea = class_id(project, "tinea")
    assert {finding.shape_class.name for finding in new.predictions.get().findings.all()} == {"tinea", *FURTHER}
    assert {tile.x for tile in read} == {0}  # the other tiles hold nothing but nail
    assert [item.kind for item in new.review_items.all()] == ["finding", "place"]
    assert {proposal["class_id"] for item in new.review_items.all() for proposal in item.proposals} == {tinea}
    assert [row.shape_class_id for row in new.gallery_objects.all()] == [tinea]
    reply(next(spot for spot in spots_on(new, cast.admin) if spot.item.kind == "place"), cast.admin, "accept")
    assert [name for name, _ in stored(new)] == ["tinea", "reviewed"]
