from collections import Counter

import pytest

from annotations.teamwork.models import Task
from tests.support.studies import refusal, send
from tests.support.teamwork import bare_slides, finish, give, owners


@pytest.fixture
def lead(cast, signed_in):
    return signed_in(cast.admin)


def plan(client, project, **query):
    return client.get(f"/api/projects/{project.pk}/tasks/plan/", query)


def carry_out(client, project, planned):
    return send(client, "post", f"/api/projects/{project.pk}/tasks/", **planned.json())


def test_a_filter_means_all_its_pages_but_only_what_she_saw_counted(project, cast, trainee, lead):
    north = bare_slides(project, 120, "North", per_case=2)
    south = bare_slides(project, 2, "South")
    planned = plan(lead, project, filter="lab=North&state=new", people=[cast.annotator.pk, trainee.pk])
    assert not Task.objects.exists()
    later = bare_slides(project, 1, "North")
    assert carry_out(lead, project, planned).json() == {"changed": 120}
    assert Counter(owners(north)) == {cast.annotator: 60, trainee: 60}
    assert owners(south + later) == [None] * 3


def test_a_plan_is_refused_once_one_of_its_slides_has_changed(project, cast, trainee, lead, signed_in):
    slides = bare_slides(project, 3)
    give(lead, cast.annotator, slides)
    planned = plan(lead, project, slides=[slides[0].pk, slides[1].pk], people=[trainee.pk], scope="unfinished")
    finish(signed_in(cast.annotator), slides[0])
    assert "Nothing was saved" in refusal(carry_out(lead, project, planned))
    assert owners(slides) == [cast.annotator] * 3

    finish(signed_in(cast.annotator), slides[0], False)
    finish(signed_in(cast.annotator), slides[2])
    assert carry_out(lead, project, planned).json() == {"changed": 2}


@pytest.mark.parametrize(("scope", "moved"), [({}, 1), ({"scope": "unfinished"}, 2), ({"scope": "all"}, 3)])
def test_slides_leave_their_owners_only_when_she_says_so(project, cast, trainee, lead, signed_in, scope, moved):
    slides = bare_slides(project, 3)
    give(lead, cast.annotator, slides[1:])
    finish(signed_in(cast.annotator), slides[2])
    carry_out(lead, project, plan(lead, project, people=[trainee.pk], **scope))
    assert owners(slides) == [trainee] * moved + [cast.annotator] * (3 - moved)
    assert not Task.objects.filter(owner=trainee).exclude(finished_at=None).exists()


def test_taking_back_leaves_finished_slides(project, cast, lead, signed_in):
    slides = bare_slides(project, 2)
    give(lead, cast.annotator, slides)
    finish(signed_in(cast.annotator), slides[0])
    carry_out(lead, project, plan(lead, project, filter=f"owner={cast.annotator.pk}"))
    assert owners(slides) == [cast.annotator, None]


def test_cases_are_given_whole(project, cast, trainee, lead):
    slides = bare_slides(project, 6, per_case=2)
    link = f"/projects/{project.pk}/give-slides/?cases={slides[0].case_id}"
    assert link in lead.get(f"/cases/{slides[0].case_id}/").text
    assert "chosen <b>2 slides" in lead.get(link).text
    carry_out(lead, project, plan(lead, project, cases=[slides[0].case_id], people=[trainee.pk]))
    carry_out(lead, project, plan(lead, project, slides=[slides[3].pk], whole_cases=True, people=[cast.admin.pk]))
    carry_out(lead, project, plan(lead, project, slides=[slides[4].pk], people=[cast.admin.pk]))
    assert owners(slides) == [trainee, trainee, cast.admin, cast.admin, cast.admin, None]


def test_a_mistake_never_comes_to_mean_all_slides(project, cast, lead):
    [slide] = bare_slides(project, 1)
    assert "no filter lable" in refusal(plan(lead, project, filter="lable=none"))
    assert "no column 'Age'" in refusal(plan(lead, project, filter="min.Age=4"))
    assert "not both" in refusal(plan(lead, project, filter="label=none", slides=[slide.pk]))
    assert "no case no. 0" in refusal(plan(lead, project, cases=[0]))
    assert f"trainee no. {cast.reader.pk}" in refusal(plan(lead, project, people=[cast.reader.pk]))
    assert "No slide was ticked" in lead.get(f"/projects/{project.pk}/give-slides/?ticked=").text
