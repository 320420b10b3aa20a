import numpy as np
import pytest
import shapely

from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.jobs.models import Job
from tests.support.helpers import draw, train, work
from training.methods.truth import UNKNOWN, Truth, to_targets
from training.rounds.snapshots import build_dataset, take_snapshot

REGION = [0, 0, 200, 100]


def learnt(project):
    """What a round would take each pixel for."""
    data = build_dataset(take_snapshot(project), project)
    return to_targets(Truth(data.train[0], data).codes(Window(0, 0, 400, 300)), data)


def painted(*boxes):
    truth = np.full((300, 400), UNKNOWN)
    for (x0, y0, x1, y1), value in boxes:
        truth[y0:y1, x0:x1] = value
    return truth


@pytest.mark.long
def test_a_round_learns_the_majority_and_nothing_outside_the_region(team, project, slide):
    team.start(slide, box=REGION)
    team.outline(
        slide, [(10, 10, 50, 30), (150, 50, 250, 60)], [(20, 10, 60, 30), (150, 50, 250, 60)], [(80, 80, 90, 90)]
    )
    team.close()
    team.adopt()
    assert (learnt(project) == painted((REGION, 0), ((20, 10, 50, 30), 1), ((150, 50, 200, 60), 1))).all()
    assert set(Revision.objects.live().values_list("shape__origin", flat=True)) == {"consensus"}
    assert len(train(project).round.snapshot.slides[0].revisions) == 3


def test_ties_stay_unknown_and_earlier_shapes_give_way_inside_the_region_only(team, project, slide, cast):
    draw(slide, cast.admin, None, (0, 0, 400, 200))
    draw(slide, cast.admin, "cornified nail", (0, 0, 65, 100))
    draw(slide, cast.admin, "tinea", (130, 50, 140, 60), kind="box")
    inside = draw(slide, cast.admin, "tinea", (100, 50, 120, 60))
    draw(slide, cast.admin, "tinea", (190, 10, 230, 20))
    kept = [draw(slide, cast.admin, "serum", (70, 70, 90, 90)), draw(slide, cast.admin, "tinea", (200, 50, 220, 60))]
    team.start(slide, box=REGION, people=2)
    team.outline(slide, [(10, 10, 50, 30)], [(20, 10, 60, 30)])
    team.close()
    team.adopt()
    tied, agreed = ((10, 10, 60, 30), UNKNOWN), ((20, 10, 50, 30), 1)
    outside = [((200, 10, 230, 20), 1), ((200, 50, 220, 60), 1)]
    assert (learnt(project) == painted(((0, 0, 400, 200), 0), tied, agreed, *outside)).all()
    assert set(kept) <= set(Revision.objects.live())
    history = team.admin.get(f"/api/shapes/{inside.shape_id}/history/").json()["results"]
    assert [each["deleted"] for each in history] == [True, False]


def test_without_every_target_the_rest_of_the_region_stays_unknown(team, project, slide):
    project.classes.filter(name="bacteria").update(is_target=True)
    team.start(slide, box=REGION, people=2)
    team.outline(slide, [(10, 10, 50, 30)], [(10, 10, 50, 30)])
    team.close()
    team.adopt()
    assert (learnt(project) == painted(((10, 10, 50, 30), 1))).all()


def test_a_consensus_is_written_once_even_if_its_job_runs_again(team, slide):
    team.start(slide, people=2)
    team.outline(slide, [(10, 10, 50, 30)], [(10, 10, 50, 30)])
    assert team.post("close").status_code == 202
    assert "has not ended" in team.post("adopt", rule="majority").json()["detail"]
    work()
    assert "at least 3 people" in team.post("adopt", rule="staple").json()["detail"]
    team.adopt()
    assert "adopted already" in team.post("adopt", rule="majority").json()["detail"]
    Job.objects.update(state="queued")
    work()
    assert (Revision.objects.live().count(), set(Job.objects.values_list("state", flat=True))) == (2, {"done"})


def test_staple_can_be_adopted(team, project, slide):
    team.start(slide, box=REGION)
    team.outline(slide, [(10, 10, 50, 30)], [(10, 10, 50, 30)], [(10, 10, 90, 90)])
    team.close()
    team.adopt("staple")
    assert (learnt(project) == painted((REGION, 0), ((10, 10, 50, 30), 1))).all()


def test_a_region_with_very_many_ties_is_stored_in_pieces_that_can_be_edited(team, project, slide, cast, settings):
    draw(slide, cast.admin, "cornified nail", (0, 20, 300, 80))
    ties = [(x, 40, x + 5, 50) for x in range(5, 195, 10)]
    team.start(slide, box=REGION, people=2)
    team.outline(slide, ties, [])
    team.close()
    settings.MAX_SHAPE_VERTICES = 30
    team.adopt()
    assert max(shapely.get_num_coordinates(from_geojson(each.geometry)) for each in Revision.objects.live()) <= 30
    assert (learnt(project) == painted((REGION, 0), ((0, 20, 300, 80), 0), *((tie, UNKNOWN) for tie in ties))).all()


def test_crossing_freehand_outlines_become_valid_shapes_that_say_what_the_votes_do(team, project, slide):
    random, window = np.random.default_rng(5), Window(0, 0, 400, 300)
    team.start(slide, people=2)
    drawn = np.zeros((2, 300, 400), int)
    for person, marks in enumerate(drawn):
        for _ in range(6):
            scribble = shapely.LineString(random.uniform(10, 290, (6, 2))).buffer(6)
            saved = team.draw(person, slide, REGION, geometry=to_geojson(scribble)).json()["geometry"]
            part, inside = rasterize(from_geojson(saved), window)
            marks[part][inside] = 1
    team.outline(slide, [], [])
    team.close()
    team.adopt()
    assert all(from_geojson(each.geometry).is_valid for each in Revision.objects.live())
    # Rounding the crossings can move a pixel centre that lies right on an edge.
    assert (learnt(project) != np.where(drawn[0] == drawn[1], drawn[0], UNKNOWN)).sum() < 10


def test_a_box_of_another_class_does_not_decide_a_tie(team, project, slide, cast):
    draw(slide, cast.admin, "serum", (0, 0, 65, 100), kind="box")
    apart = draw(slide, cast.admin, "serum", (100, 50, 120, 60), kind="box")
    team.start(slide, box=REGION, people=2)
    team.outline(slide, [(10, 10, 50, 30)], [])
    team.close()
    team.adopt()
    assert (learnt(project) == painted((REGION, 0), ((10, 10, 50, 30), UNKNOWN))).all()
    assert apart in Revision.objects.live()
