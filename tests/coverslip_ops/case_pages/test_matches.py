import pytest

from coverslip.projects.lifecycle import create_project
from coverslip.slides.models import SlideMatch
from coverslip_ops.case_pages.matches import stored_match
from tests.support.archives import archive_of, import_archive
from tests.support.helpers import add_slide, picture, work

MATCH = {"points": [[[1, 2], [3, 4]], [[30, 20], [50, 60]]], "mirrored": False, "degrees": 90}


@pytest.fixture
def pair(project):
    return add_slide(project, "he", picture(40, 30), case="A"), add_slide(project, "pas", picture(80, 60), case="A")


def put(client, slide, other, match):
    return client.put(f"/api/slides/{slide.pk}/matches/{other.pk}/", match, "application/json")


def test_a_match_is_remembered_for_the_team_either_way_round(pair, cast, signed_in):
    he, pas = pair
    admin = signed_in(cast.admin)
    assert put(signed_in(cast.annotator), he, pas, MATCH).json() == MATCH
    swapped = admin.get(f"/slides/{pas.pk}/beside/{he.pk}/").context["setup"]["match"]
    assert swapped == {"points": [[[3, 4], [1, 2]], [[50, 60], [30, 20]]], "mirrored": False, "degrees": -90}
    put(admin, pas, he, swapped | {"mirrored": True})
    assert admin.get(f"/api/slides/{he.pk}/matches/{pas.pk}/").json() == MATCH | {"mirrored": True, "degrees": -90}
    assert SlideMatch.objects.count() == 1
    put(admin, he, pas, {"points": [], "mirrored": False})
    assert not SlideMatch.objects.exists()


def test_points_that_give_no_match_are_refused_and_the_old_one_stays(pair, cast, signed_in):
    client = signed_in(cast.admin)
    put(client, *pair, MATCH)
    for points, cause in (([[[41, 1], [1, 1]]], "outside he.png"), ([[[1, 1], [2, 2]], [[9, 9], [2, 2]]], "differ")):
        assert cause in put(client, *pair, MATCH | {"points": points}).json()["detail"]
    assert SlideMatch.objects.get().points == MATCH["points"]


def test_only_two_slides_of_one_project_go_together(pair, cast, signed_in):
    elsewhere = create_project(name="Second", template="nail-histology", by=cast.admin)
    client = signed_in(cast.admin)
    for other in (pair[0], add_slide(elsewhere, "far", picture(80, 60))):
        assert put(client, pair[0], other, MATCH).status_code == 404


def test_the_choice_begins_with_the_case_and_a_search_finds_the_rest(project, pair, cast, signed_in):
    far = add_slide(project, "far", picture(20, 20))
    client = signed_in(cast.admin)

    def offered(slide, query=""):
        return list(client.get(f"/slides/{slide.pk}/beside/{query}").context["page"])

    assert (offered(pair[0]), offered(pair[0], "?q=far"), offered(far)) == ([pair[1]], [far], list(pair))


def test_a_match_survives_an_archive_and_goes_with_an_erasure(project, pair, cast, signed_in, tmp_path):
    client = signed_in(cast.admin)
    put(client, *pair, MATCH)
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    assert client.post(f"/api/slides/{pair[1].pk}/erasure/", {"name": pair[1].name}).status_code < 300
    work()
    assert SlideMatch.objects.get().first.project == copy
    assert stored_match(*copy.slides.all()) == MATCH
