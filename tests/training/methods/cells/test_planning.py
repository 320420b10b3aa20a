"""What the cell finder makes of the marks before it trains. All images are synthetic."""

from dataclasses import replace

import pytest
import shapely

from coverslip.errors import DamagedFile
from coverslip_site.demo.cells import CLASSES
from tests.support.cell_fields import dataset, example_of, field_example, point, recipe_for, reviewed
from training.methods.cells.method import CellFinder
from training.methods.cells.planning import PRESUMED
from training.methods.data import Mark
from training.methods.interface import Request

FINDER = CellFinder()
SAME_NAMES = {name: name for name in CLASSES}


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return field_example(tmp_path_factory.mktemp("fields"), 1)


def with_marks(field, marks):
    return dataset([example_of(field.image, marks)])


def discs(name, diameter, count):
    return [Mark("outline", name, shapely.Point(200 * index, 0).buffer(diameter / 2)) for index in range(count)]


def test_it_asks_for_marks_and_then_for_a_finished_view(field):
    clicks = [point("lymphocyte", 20 * index, 50) for index in range(1, 9)]
    rejection = point(None, 200, 200)

    def remedies(marks):
        return [problem.remedy for problem in FINDER.problems(with_marks(field, marks))]

    assert remedies([*clicks[:2], reviewed(0, 0, 99, 99)]) == ["draw"]
    assert remedies(clicks) == ["review"]
    assert remedies([*clicks, rejection]) == ["review"]
    assert remedies([*clicks, reviewed(0, 0, 99, 99)]) == []


def test_it_asks_to_settle_marks_that_are_all_disputed(field):
    tied = [point("lymphocyte", 20 * index, 50, tied=("lymphocyte", "tumour cell")) for index in range(5)]
    (problem,) = FINDER.problems(with_marks(field, [*tied, reviewed(0, 0, 99, 99)]))
    assert "disagree" in problem.message


def test_imported_objects_need_no_finished_view_and_the_plan_says_so(field):
    imported = [replace(mark, imported=True) for mark in field.marks]
    without_view = with_marks(field, imported[1:])
    assert FINDER.problems(without_view) == []
    assert PRESUMED in FINDER.plan(without_view, Request()).caveats
    assert PRESUMED not in FINDER.plan(with_marks(field, imported), Request()).caveats


@pytest.mark.parametrize("kind", ["outline", "box", "point"])
def test_the_scale_follows_the_size_of_the_objects_without_a_pixel_size(kind, tmp_path):
    plain = recipe_for(dataset([field_example(tmp_path, 1, [kind] * 3)]))
    enlarged = recipe_for(dataset([field_example(tmp_path, 1, [kind] * 3, zoom=4)]))
    assert plain.shrink == 1
    assert enlarged.shrink in (3, 4)
    assert enlarged.mpp is None
    assert enlarged.forms == (kind,) * 3
    assert enlarged.widths[0] * enlarged.shrink == pytest.approx(4 * 11.2, rel=0.25)


def test_a_rare_small_class_is_not_shrunk_out_of_sight(field):
    large = [reviewed(0, 0, 99, 99), *discs("tumour cell", 104, 30)]
    assert recipe_for(with_marks(field, large)).shrink == 8
    assert recipe_for(with_marks(field, [*large, *discs("lymphocyte", 33, 3)])).shrink == 4


def test_only_thin_objects_are_enlarged(field):
    rods = [Mark("outline", "lymphocyte", shapely.LineString([(x, 0), (x + 15, 15)]).buffer(2)) for x in (0, 50, 99)]
    assert recipe_for(with_marks(field, [reviewed(0, 0, 99, 99), *rods])).shrink == 0.5
    assert recipe_for(with_marks(field, [reviewed(0, 0, 99, 99), *discs("lymphocyte", 9, 3)])).shrink == 1


def test_a_class_of_whole_regions_is_left_out_and_does_not_set_the_scale(field):
    cells = [mark for mark in field.marks if mark.name != "tumour cell"]
    plan = FINDER.plan(with_marks(field, [*cells, *discs("tumour cell", 400, 2)]), Request())
    assert (plan.settings["names"], plan.settings["shrink"]) == (("lymphocyte", "spindle cell"), 1)
    assert plan.settings["reach_px"] < 32
    assert plan.caveats == ["The shapes of tumour cell are far wider than the other objects, so they are not learnt."]


def test_a_class_is_drawn_in_the_best_form_that_it_has_enough_of(field):
    clicks = [point("lymphocyte", 10 * index, 50) for index in range(30)]
    few = recipe_for(with_marks(field, [reviewed(0, 0, 99, 99), *clicks, *discs("lymphocyte", 12, 2)]))
    enough = recipe_for(with_marks(field, [reviewed(0, 0, 99, 99), *clicks, *discs("lymphocyte", 12, 10)]))
    assert (few.forms, enough.forms) == (("point",), ("outline",))


def test_a_class_without_marks_is_named_and_left_out(field):
    data = with_marks(field, [mark for mark in field.marks if mark.name != "tumour cell"])
    plan = FINDER.plan(data, Request())
    assert plan.settings["names"] == ("lymphocyte", "spindle cell")
    assert "No tumour cell is marked" in plan.caveats[0]


def test_a_chosen_magnification_overrules_the_marks_and_stays_in_quick_rounds(field):
    data = dataset([replace(field, image=replace(field.image, mpp=0.5))])
    chosen = FINDER.plan(data, Request("quick", options={"magnification": "5x"}))
    assert chosen.mpp == 2
    assert "too small" in chosen.caveats[0]
    second = FINDER.plan(data, Request("quick", earlier=chosen, earlier_names=SAME_NAMES))
    third = FINDER.plan(data, Request("quick", earlier=second, earlier_names=SAME_NAMES))
    assert (third.continues, third.mpp) == (True, 2)
    automatic = FINDER.plan(data, Request("quick", earlier=third, options={"magnification": "auto"}))
    assert (automatic.continues, automatic.mpp) == (False, 0.5)


def test_a_quick_round_starts_afresh_once_the_marks_ask_for_another_scale(field):
    misled = FINDER.plan(with_marks(field, [reviewed(0, 0, 99, 99), *discs("lymphocyte", 80, 3)]), Request("quick"))
    assert not FINDER.plan(dataset([field]), Request("quick", earlier=misled, earlier_names=SAME_NAMES)).continues


@pytest.mark.parametrize(
    "damage",
    [{"names": ()}, {"names": ("a", "a", "b")}, {"forms": ("point", "box", "star")}, {"reach_px": 10**6}],
    ids=str,
)
def test_a_recipe_that_describes_no_proper_types_is_refused(damage, field):
    recipe = recipe_for(dataset([field]))
    recipe.check()
    with pytest.raises(DamagedFile):
        replace(recipe, **damage).check()
