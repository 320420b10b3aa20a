import pytest

from coverslip.audit.models import Event
from coverslip.slides.models import CaseDetail
from tests.support.helpers import add_slide, picture


@pytest.fixture
def case(project):
    slides = [add_slide(project, name, picture(20, 20), case="A") for name in "abc"]
    slides[0].case_details.create(title="Site", value="toe", private=False)
    slides[1].case_details.create(title="site", value="thumb", private=False)
    slides[0].case_details.create(title="Born", value="1965", private=True)
    return slides[0].case


@pytest.fixture
def put(case, cast, signed_in):
    client = signed_in(cast.admin)
    return lambda **body: client.put(f"/api/cases/{case.pk}/details/", body, "application/json")


def stored(title):
    return list(CaseDetail.objects.filter(title__iexact=title).values_list("value", "private"))


def test_a_value_is_changed_for_all_slides_and_cleared_and_audited_without_it(case, put, cast, signed_in):
    for _ in range(2):
        answer = put(title="SITE", value=" big\ntoe ", seen={"value": "toe / thumb"})
        assert answer.json()["details"][0] == {"title": "Site", "values": ["big toe"], "private": False}
    assert stored("Site") == [("big toe", False)] * 3
    assert put(title="Site", value="", seen={"value": "big toe"}).status_code == 200
    assert stored("Site") == []
    events = Event.objects.filter(action="changed case", case_id=case.pk, actor=cast.admin)
    assert [event.details for event in events] == [{"column": "Site"}] * 2
    trail = signed_in(cast.admin).get(f"/projects/{case.project_id}/audit/").content.decode()
    assert "Changed case A (column: Site)." in trail


def test_an_edit_from_a_stale_page_is_refused(put):
    put(title="Born", value="1966")
    answer = put(title="Born", value="1956", seen={"value": "1965"})
    assert (answer.status_code, answer.json()["current"]) == (409, {"value": "1966"})
    assert stored("Born") == [("1966", True)] * 3


def test_a_new_column_is_private_unless_it_is_opened(put):
    put(title="Ward", value="7")
    put(title="Age", value="61", private=False)
    assert (stored("Ward")[0], stored("Age")[0]) == (("7", True), ("61", False))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"title": "born", "private": False}, "only admins see"),
        ({"title": "Site", "private": True}, "the whole team sees"),
        ({"title": "--"}, "needs a title"),
    ],
)
def test_a_column_keeps_its_readers_and_needs_a_title(put, body, cause):
    answer = put(value="x", **body)
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]
    assert CaseDetail.objects.count() == 3


def test_an_admin_who_judges_blind_neither_learns_nor_changes_a_private_value(project, cast, put):
    add_slide(project, "blind", picture(20, 20)).embargoes.create(user=cast.admin, holder="study:1")
    answer = put(title="Born", value="1900", seen={"value": ""})
    assert answer.status_code == 400
    assert "1965" not in answer.content.decode()
    assert [detail["title"] for detail in put(title="Site", value="heel").json()["details"]] == ["Site"]
    assert stored("Born") == [("1965", True)]
