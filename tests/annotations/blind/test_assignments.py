import re

import pytest
import shapely

from annotations.shapes.geometry import from_geojson
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.projects.classes import delete_class
from coverslip.projects.models import Project
from tests.support.helpers import add_slide, class_id, draw, picture


def dice_of(team):
    rows = team.admin.get(f"{team.url}agreement/").json()
    return {(row["class_name"], row["a"], row["b"]): row["dice"] for row in rows}


@pytest.mark.long
def test_regions_of_a_slide_add_up_and_stop_at_its_edge(team, slide, cast):
    draw(slide, cast.admin, None, (200, 200, 300, 250))
    team.draft()
    team.post("slides", slides=[slide.pk], box=[-50, -50, 100, 100])
    team.post("slides", slides=[slide.pk], reviewed=True)
    [assigned] = team.assigned()
    assert from_geojson(assigned["area"]).equals(shapely.box(0, 0, 100, 100) | shapely.box(200, 200, 300, 250))
    assert team.admin.delete(f"/api/assigned-slides/{assigned['id']}/").status_code == 204
    assert team.post("open").json() == {"detail": "Add slides or regions first."}
    assert team.admin.delete(team.url).status_code == 204


def test_bad_input_is_named_and_changes_nothing(team, project, slide, cast):
    def draft(people, classes):
        body = {"name": "x", "people": [each.pk for each in people], "classes": classes}
        return team.admin.post(f"/api/projects/{project.pk}/assignments/", body).json()["detail"]

    elsewhere, tinea = Project.objects.get(name="Elsewhere"), [class_id(project, "tinea")]
    assert "at least two people" in draft([cast.annotator] * 2, tinea)
    assert "annotators and admins" in draft([cast.annotator, cast.reader], tinea)
    assert "project's classes" in draft(team.people, [class_id(elsewhere, "tinea")])
    team.draft()
    foreign = add_slide(elsewhere, "foreign", picture(400, 300))
    assert "not in this project" in team.post("slides", slides=[slide.pk, foreign.pk]).json()["detail"]
    assert "outside the slide" in team.post("slides", slides=[slide.pk], box=[500, 0, 600, 9]).json()["detail"]
    assert (
        "first.png has no fully annotated region"
        in team.post("slides", slides=[slide.pk], reviewed=True).json()["detail"]
    )
    assert "still a draft" in team.post("close").json()["detail"]
    assert (project.assignments.count(), team.assigned()) == (1, [])


def test_a_started_assignment_cannot_change(team, slide):
    team.start(slide)
    answers = [team.post("slides", slides=[slide.pk]), team.post("open"), team.post("adopt", rule="majority")]
    answers += [team.admin.delete(team.url), team.admin.delete(f"/api/assigned-slides/{team.assigned()[0]['id']}/")]
    assert {answer.json()["detail"] for answer in answers} == {"That cannot be done, because the assignment is open."}


def test_the_admin_sees_progress_and_who_knew_the_slide(team, slide):
    draw(slide, team.people[2], "tinea", (0, 0, 9, 9))
    team.start(slide)
    team.outline(slide, [])
    team.draw(1, slide, (0, 0, 9, 9))
    progress = team.admin.get(f"{team.url}progress/").json()
    assert [(row["finished"], row["begun"], row["seen_before"]) for row in progress] == [
        (1, 0, 0),
        (0, 1, 0),
        (0, 0, 1),
    ]
    assert Event.objects.filter(action="finished blind slide", actor=team.people[0]).count() == 1


def test_dice_counts_finished_work_inside_the_region_by_case(team, project):
    slides = [add_slide(project, name, picture(400, 300), case=name[0]) for name in ("a1", "a2", "b1")]
    team.start(*slides, box=[0, 0, 100, 100], classes=("tinea", "serum"))
    team.draw(2, slides[0], (0, 0, 10, 10))
    team.outline(slides[0], [(0, 0, 20, 10)], [(10, 0, 30, 10), (200, 200, 300, 300)])
    team.outline(slides[1], [(90, 0, 150, 10)], [(90, 0, 100, 10)])
    team.outline(slides[2], [(0, 0, 20, 10)], [])
    team.close()
    dice = dice_of(team)
    pair = dice["tinea", "annotator", "second"]
    assert (pair["estimate"], pair["n"]) == (pytest.approx((200 + 200) / (400 + 200 + 200)), 2)
    assert pair["cases"] == pytest.approx({"a": 400 / 600, "b": 0})
    assert dice["tinea", None, None] == pair
    assert dice["tinea", "annotator", "third"]["reason"] == "they finished no slide in common"
    assert dice["serum", "annotator", "second"]["reason"] == "neither outlined any"
    assert [each["disputed_share"] for each in team.assigned()] == pytest.approx([2 / 3, 0, 1])
    assert "third finished 0 of 3 slides" in team.admin.get(f"/assignments/{team.id}/").text


def test_the_map_lists_differences_largest_first_with_who_said_what(team, project, slide):
    team.start(slide)
    agreed, tinea = (0, 0, 50, 50), class_id(project, "tinea")
    team.outline(slide, [agreed, (300, 200, 301, 201)], [agreed, (100, 100, 120, 110)], [agreed, (100, 100, 120, 110)])
    team.close()
    places = team.clients[0].get(f"/api/assigned-slides/{team.assigned()[0]['id']}/patches/").json()["results"]
    assert [(each["area_px2"], each["votes"]) for each in places] == [(200, [0, tinea, tinea]), (1, [tinea, 0, 0])]


def test_an_assignment_that_one_person_finished_says_why_it_has_no_result(team, slide):
    team.start(slide)
    team.outline(slide, [(0, 0, 9, 9)])
    team.close()
    assert {each["estimate"] for each in dice_of(team).values()} == {None}
    assert "because fewer than two finished" in team.admin.get(f"/assignments/{team.id}/").text
    assert "at least 2 people finished" in team.post("adopt", rule="majority").json()["detail"]


def test_a_class_that_only_an_assignment_uses_stays_and_says_why(team, project):
    project.classes.filter(name="bacteria").update(is_target=True)
    team.draft()
    with pytest.raises(CoverslipError, match="A blind outlining assignment asks for tinea"):
        delete_class(shape_class=project.classes.get(name="tinea"), by=None)


def test_an_annotator_is_told_where_she_lands_for_as_long_as_outlining_waits(team, project, slide):
    second = add_slide(project, "second", picture(400, 300))
    addresses = ("/", f"/projects/{project.pk}/")

    def notices(client):
        return [re.findall(r"(?s)Blind outlining waits.*?</p>", client.get(address).text) for address in addresses]

    team.draft()
    assert notices(team.clients[0]) == [[], []]
    team.start(slide, second)
    team.outline(slide, [])
    next_layer = team.layer(0, second).removeprefix("/api")
    for [notice] in notices(team.clients[0]):
        assert "with 1 slide left" in notice
        assert f'href="{next_layer}"' in notice
    assert notices(team.admin) == [[], []]
    team.outline(second, [])
    assert notices(team.clients[0]) == [[], []]
    assert "with 2 slides left" in notices(team.clients[1])[0][0]
    team.close()
    assert notices(team.clients[1]) == [[], []]
