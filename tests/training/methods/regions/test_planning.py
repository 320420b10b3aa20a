"""What a round of tissue regions asks for, and the scale that it chooses."""

from dataclasses import replace
from pathlib import Path

import pytest
import shapely

from coverslip.errors import CoverslipError
from tests.training.methods.regions.slides import box, dataset, example_of
from training.methods.data import Mark, SlideImage
from training.methods.interface import Request
from training.methods.regions.method import METHOD, RegionMapper
from training.methods.regions.recipes import NEW_CLASS

SLIDE = SlideImage(Path("never-read.tif"), 100_000, 80_000, 0.25)


def layers(width, image=SLIDE):
    """Two long bands of this many level-0 pixels that border on each other."""
    length = min(image.width, 50 * width)
    return example_of(image, [box("epidermis", 0, 0, length, width), box("dermis", 0, width, length, 2 * width)])


def plan(*train, **request):
    return RegionMapper().plan(dataset(*train), Request(**request))


def messages(*marks, **options):
    problems = RegionMapper().problems(dataset(example_of(SLIDE, list(marks)), **options))
    return " ".join(problem.message for problem in problems)


@pytest.mark.parametrize(("width", "mpp"), [(20, 1), (130, 2), (260, 4), (20_000, 8)])
def test_wider_tissue_gets_a_coarser_scale_within_limits(width, mpp):
    assert plan(layers(width)).mpp == mpp


def test_a_thin_stroke_is_judged_by_its_length_and_the_room_around_it():
    def strokes(apart):
        return example_of(SLIDE, [box("epidermis", 0, 0, 4000, 10), box("dermis", 0, apart, 4000, apart + 10)])

    assert (plan(strokes(2000)).mpp, plan(strokes(140)).mpp) == (8, 2)


def test_one_thin_class_keeps_the_scale_fine():
    wide = [box("epidermis", 0, 40, 9000, 2000), box("dermis", 0, 2000, 9000, 4000)]
    assert plan(example_of(SLIDE, wide)).mpp == 8
    assert plan(example_of(SLIDE, [*wide, box("keratin", 0, 0, 9000, 40)])).mpp == 2


def test_points_alone_give_a_middle_scale():
    points = [Mark("point", name, shapely.Point(x, 5)) for name, x in (("epidermis", 5), ("dermis", 900))]
    assert plan(example_of(SLIDE, points)).mpp == 2


@pytest.mark.parametrize(("side", "shrink"), [(60, 1), (400, 3)])
def test_a_small_image_without_a_pixel_size_is_not_shrunk_away(side, shrink):
    planned = plan(layers(side // 2, SlideImage(SLIDE.path, side, side)))
    assert (planned.mpp, planned.settings["shrink"]) == (None, shrink)


def test_a_magnification_overrules_the_scale_but_never_enlarges():
    options = METHOD.checked({"magnification": "20x"})
    assert plan(layers(20_000), options=options).mpp == 0.5
    assert plan(layers(300, replace(SLIDE, mpp=1.0)), options=options).mpp == 1


@pytest.mark.parametrize(
    ("options", "mpp", "continues"),
    [({}, 2, True), ({"magnification": "5x"}, 2, True), ({"magnification": "10x"}, 1, False)],
)
def test_a_quick_round_keeps_the_earlier_scale_unless_another_is_chosen(options, mpp, continues):
    planned = plan(layers(20_000), preset="quick", earlier=plan(layers(130)), options=options)
    assert (planned.mpp, planned.continues) == (mpp, continues)


def test_classes_are_followed_through_new_names_and_places():
    earlier = replace(plan(layers(130)), regions=["corium", "deleted", "epidermis"])
    names = {"corium": "dermis", "epidermis": "epidermis"}
    planned = plan(layers(130), preset="quick", earlier=earlier, earlier_names=names)
    assert planned.settings["inherited"] == (NEW_CLASS, 2, 0)


def test_there_is_no_paper():
    with pytest.raises(CoverslipError, match="no preset 'paper'"):
        METHOD.check_preset("paper")


def test_a_class_that_is_not_drawn_is_named():
    assert "Nothing is drawn of keratin" in plan(layers(130)).caveats[0]


def test_it_says_what_else_to_draw():
    stroke = box("dermis", 0, 0, 90, 90)
    assert "Paint a few strokes" in messages(box(None, 0, 0, 90, 90))
    assert "Also paint some keratin, epidermis" in messages(stroke)
    assert "Add a class for the other tissue" in messages(stroke, classes=["dermis"])
    assert "Only dermis" in messages(stroke, Mark("distance", None, shapely.LineString([(0, 0), (9, 9)])))


def test_any_second_kind_of_tissue_is_enough():
    stroke = box("dermis", 0, 0, 90, 90)
    assert not messages(stroke, Mark("point", "keratin", shapely.Point(200, 200)))
    assert not messages(stroke, box(None, 0, 0, 200, 200))
    assert not messages(stroke, box("keratin", 100, 100, 200, 200), learnt=["dermis"])
