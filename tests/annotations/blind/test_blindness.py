import json
import uuid

import pytest

from annotations.import_export.exporter import start_annotation_export
from annotations.shapes.models import Revision
from coverslip.jobs.waiting import wait_for
from coverslip.slides.models import Embargo
from tests.support.helpers import add_slide, annotated_slide, at_once, draw, named, picture, train, work
from training.rounds.snapshots import take_snapshot

BOX = (10, 10, 50, 30)


@pytest.mark.long
def test_a_person_meets_neither_shared_shapes_nor_the_model_until_closing(team, project, cast):
    slide = annotated_slide(project, cast.admin, "diagnosis-in-name", "train")
    train(project)
    work()
    shared, prediction = slide.shapes.first(), slide.predictions.get()
    team.start(slide)
    client, layer = team.clients[0], team.layer(0, slide)
    ordinary = [f"/api/slides/{slide.pk}/{part}" for part in ("", "shapes/", "label/", "predictions/")]
    ordinary += [f"/api/shapes/{shared.pk}/history/", f"/api/predictions/{prediction.pk}/findings/?x0=0&y0=0&x1=9&y1=9"]
    assert {client.get(url).status_code for url in [*ordinary, f"{layer}shapes/{shared.pk}/history/"]} == {404}
    assert client.post(f"/api/slides/{slide.pk}/live/", {"x": 0, "y": 0}).status_code == 404
    assert client.get(f"{layer}shapes/?after=0").json()["results"] == []
    assert client.get(f"{layer}tiles/0/0/0/")["Content-Type"] == "image/jpeg"
    assert client.get(f"/slides/{slide.pk}/")["Location"] == layer.removeprefix("/api")
    for url in (layer.removeprefix("/api"), f"/assignments/{team.id}/", f"/projects/{project.pk}/"):
        assert "diagnosis-in-name" not in client.get(url).text
    team.close()
    assert {client.get(url).status_code for url in ordinary} == {200}


def test_nobody_else_learns_of_a_blind_shape_while_the_assignment_is_open(team, slide):
    team.start(slide, people=2)
    shape = team.draw(0, slide, BOX).json()["id"]
    team.outline(slide, [], [])
    layer, assigned = team.layer(0, slide), f"/api/assigned-slides/{team.assigned()[0]['id']}/"
    hidden = [layer, f"{layer}shapes/", f"{layer}shapes/{shape}/history/", f"/api/shapes/{shape}/history/"]
    hidden += [f"{assigned}outlines/", f"{assigned}patches/", assigned.removeprefix("/api")]
    for other in (team.admin, *team.clients[1:]):
        assert {other.get(url).status_code for url in hidden} == {404}
    assert team.admin.get(f"{team.url}agreement/").status_code == 400
    assert team.draw(1, slide, BOX).json()["sequence"] == 1
    assert team.draw(1, slide, BOX, shape_id=shape).json() == {
        "detail": "This id is taken. Make a new one for each shape."
    }
    assert team.admin.post(f"/api/slides/{slide.pk}/live/", {"x": 0, "y": 0}).json()["edits"] == 0
    assert team.admin.get(f"/api/slides/{slide.pk}/").json()["shape_count"] == 0
    assert team.admin.get(f"/api/slides/{slide.pk}/shapes/?after=0").json()["results"] == []


def test_blind_shapes_reach_no_snapshot_or_export_even_after_closing(team, project, slide, cast, tmp_path):
    shared = draw(slide, cast.admin, "serum", BOX)
    team.start(slide)
    team.outline(slide, [BOX], [BOX], [BOX])
    team.close()
    assert [entry.revisions for entry in take_snapshot(project).slides] == [[shared.pk]]
    wait_for(start_annotation_export(project=project, file_format="geojson", by=cast.admin, out=tmp_path))
    assert len(json.loads((tmp_path / "first.geojson").read_text())["features"]) == 1


def test_an_admin_who_takes_part_cannot_export_her_slides(team, project, slide, cast, tmp_path):
    draw(slide, cast.admin, "tinea", BOX)
    project.memberships.filter(user=team.people[0]).update(role="admin")
    team.start(slide)
    job = wait_for(start_annotation_export(project=project, file_format="geojson", by=team.people[0], out=tmp_path))
    assert not list(tmp_path.glob("*.geojson"))
    assert "1 slide left out, which you are to judge blind." in str(named(job.result))


def test_an_assignment_is_no_way_past_a_reader_study(team, project, slide):
    other = add_slide(project, "other", picture(400, 300))
    team.start(slide, other)
    team.outline(slide, [BOX], [BOX], [BOX])
    Embargo.objects.create(slide=slide, user=team.people[0], holder="study:1")
    client, layer = team.clients[0], team.layer(0, slide)
    assert {
        client.get(url).status_code for url in (f"{layer}tiles/0/0/0/", f"{layer}shapes/", f"/slides/{slide.pk}/")
    } == {404}
    assert client.get(f"{team.url}layers/").json()["count"] == 1
    team.close()
    outlines = f"/api/assigned-slides/{team.assigned()[0]['id']}/outlines/"
    assert (client.get(outlines).status_code, team.clients[1].get(outlines).json()["count"]) == (404, 3)
    assert "first" not in client.get(f"{team.url}agreement/").text
    assert "first.png" not in client.get(f"/assignments/{team.id}/").text
    assert Embargo.objects.get().holder == "study:1"


def test_results_stay_hidden_from_a_person_who_outlines_the_slide_again(team, slide):
    team.start(slide)
    team.outline(slide, [BOX], [BOX], [BOX])
    team.close()
    outlines = f"/api/assigned-slides/{team.assigned()[0]['id']}/outlines/"
    team.start(slide, people=2)
    assert [client.get(outlines).status_code for client in team.clients] == [404, 404, 200]


def test_an_annotator_sees_only_started_assignments_that_she_is_in(team, slide):
    team.draft(people=2)
    assert team.clients[0].get(team.url).status_code == 404
    team.post("slides", slides=[slide.pk])
    team.post("open")
    assert [client.get(team.url).status_code for client in team.clients] == [200, 200, 404]


def test_a_layer_keeps_versions_and_takes_only_assigned_outlines(team, slide):
    team.start(slide)
    request = str(uuid.uuid4())
    shape = team.draw(0, slide, BOX, request_id=request).json()["id"]
    assert team.draw(0, slide, BOX, shape_id=shape, request_id=request).json()["version"] == 1
    assert team.draw(0, slide, BOX, shape_id=shape).status_code == 409
    assert team.draw(0, slide, BOX, shape_id=shape, base_version=1, deleted=True).json()["version"] == 2
    assert team.clients[0].get(f"{team.layer(0, slide)}shapes/{shape}/history/").json()["count"] == 2
    for refused in (team.draw(0, slide, BOX, "serum"), team.draw(0, slide, BOX, kind="box")):
        assert refused.json() == {"detail": "This assignment takes only outlines of tinea."}


def test_an_edit_at_the_moment_of_closing_is_either_compared_or_refused(team, slide):
    team.start(slide, people=2)
    team.outline(slide, [], [])
    edit, _ = at_once(lambda: team.draw(0, slide, BOX), team.close)
    saved = edit.status_code == 200
    assert (Revision.objects.exists(), team.assigned()[0]["disputed_share"]) == (saved, 1 if saved else None)
    assert "has been closed" in team.draw(0, slide, BOX).json()["detail"]
