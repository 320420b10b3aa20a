"""Who sees what of an evaluation, and what erasures and archives do with it. All slides are synthetic."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from coverslip.records import to_json
from coverslip.slides.models import Embargo, Exposure
from coverslip_ops.erasure.eraser import erase
from tests.support.archives import archive_of, import_archive, no_trial  # noqa: F401
from tests.support.helpers import named, train, work
from tests.support.training.evaluations import add_test_slide, evaluated, first_version
from training.evaluation.starting import start_evaluation


@pytest.fixture
def slides(project, cast):
    first_version(project, cast.admin)
    first = add_test_slide(project, cast.admin, "first", missed=True, lab="Bonn")
    second = add_test_slide(project, cast.admin, "second", found=False, false=True, lab="Kiel")
    first.case_details.create(title="Site", value="<b>toe</b>", private=False)
    first.case_details.create(title="Born", value="1961-03-07", private=True)
    return first, second


def shown(client, stored):
    """The page and the API's answer."""
    answers = [client.get(f"{prefix}/evaluations/{stored.pk}/?by=lab") for prefix in ("", "/api")]
    assert [answer.status_code for answer in answers] == [200, 200]
    return "".join(answer.text for answer in answers)


def test_an_admin_starts_it_and_sees_the_results(project, cast, slides, signed_in):
    client = signed_in(cast.admin)
    started = client.post(f"/api/projects/{project.pk}/evaluations/", {"version": 1})
    address = f"/evaluations/{started.json()['id']}/"
    assert (started.status_code, client.get(f"/api{address}").json()["results"]) == (202, None)
    assert "data-busy" in client.get(address).text
    work()
    assert client.post(f"/api/projects/{project.pk}/evaluations/").status_code == 200
    assert not Exposure.objects.exists()

    page = client.get(address).text
    for words in ("look 1 of 1", "Missed tinea on first.png", "ROC curve by slide", "By laboratory", "&lt;b&gt;toe"):
        assert words in page
    assert "too few for an interval" in page
    assert '<span title="first">0.86</span>' in page  # its own Dice, where there is no interval
    assert "1961" not in str(to_json(project.evaluations.get().breakdowns))
    assert set(Exposure.objects.filter(user=cast.admin).values_list("slide", flat=True)) == {s.pk for s in slides}
    assert "looked at 1 time" in client.get(f"/projects/{project.pk}/evaluations/").text


def test_two_versions_are_compared_on_the_cases_whose_truth_is_the_same(project, cast, slides, signed_in):
    first = evaluated(project)
    add_test_slide(project, cast.admin, "later")
    second = evaluated(project, version=train(project, seed=6).number)
    client = signed_in(cast.admin)
    comparison = client.get(f"/api/evaluations/{second.pk}/?against={first.pk}").json()["results"]["comparison"]
    dice = comparison["figures"][0]
    assert (comparison["cases"], comparison["unpaired"]) == (2, 1)
    assert (dice["ours"], dice["theirs"]) == pytest.approx((2 * 54 * 30 / 4600, 2 * 60 * 30 / 4600))
    assert "On the same 2 cases" in client.get(f"/evaluations/{second.pk}/?against={first.pk}").text
    assert client.get(f"/api/evaluations/{first.pk}/?against={first.pk}").status_code == 400


def test_a_column_that_has_become_private_is_no_longer_shown(project, cast, slides, signed_in):
    stored = evaluated(project)
    slides[0].case_details.update(private=True)
    assert "toe" not in shown(signed_in(cast.admin), stored)


def test_a_blind_admin_sees_pooled_figures_only(project, cast, slides, signed_in):
    stored = evaluated(project)
    Embargo.objects.create(slide=slides[0], user=cast.admin, holder="study:1")
    text = shown(signed_in(cast.admin), stored)
    assert "Dice" in text
    for trace in ("first.png", '"first"', "Bonn", "data:image/jpeg", f"/slides/{slides[0].pk}/"):
        assert trace not in text
    assert not Exposure.objects.exists()


def test_a_slide_that_waits_for_its_label_counts_but_is_not_shown(project, cast, slides, signed_in):
    waiting = add_test_slide(project, cast.admin, "waiting", missed=True, label="", lab="Ulm")
    stored = evaluated(project)
    assert stored.evaluation.estimates["dice"].n == 3
    assert not stored.pictures.filter(slide=waiting).exists()
    client = signed_in(cast.admin)
    assert "waiting" not in shown(client, stored)
    assert client.get(f"/api/evaluations/{stored.pk}/").json()["results"]["subgroups"][0]["groups"][2]["metrics"] == {}
    assert not Exposure.objects.filter(slide=waiting).exists()


def test_an_erasure_takes_the_cases_rows_pictures_and_subgroup(project, slides):
    first, second = slides
    references = [first.reference, first.case.reference]
    stored = evaluated(project)
    pooled = stored.evaluation.estimates["dice"].estimate
    erase(subject=first.case, by=None)
    work()
    stored.refresh_from_db()
    text = str(to_json([stored.snapshot, stored.evaluation, stored.calls, stored.breakdowns]))
    assert not [trace for trace in (*references, "Bonn", "toe") if trace in text]
    assert {picture.slide_id for picture in stored.pictures.all()} == {second.pk}
    assert [call.slide_id for call in stored.calls] == [second.pk]
    assert stored.evaluation.estimates["dice"].estimate == pooled
    assert evaluated(project).evaluation.estimates["dice"].n == 1


def test_an_erasure_stops_an_evaluation_that_uses_the_case(project, slides):
    stored = start_evaluation(project=project, by=None)
    erase(subject=slides[0].case, by=None)
    work()
    stored.refresh_from_db()
    assert (stored.job.state, stored.done) == ("cancelled", False)
    assert evaluated(project).look == 1


@pytest.mark.usefixtures("no_trial")
def test_an_archive_carries_it_and_it_is_not_computed_again(project, slides, tmp_path):
    stored = evaluated(project)
    copy = import_archive(archive_of(project, tmp_path / "archive.zip"))
    carried = copy.evaluations.get()
    assert evaluated(copy) == carried
    assert named(carried.evaluation.estimates) == named(stored.evaluation.estimates)
    assert {call.slide_id for call in carried.calls} == {picture.slide_id for picture in carried.pictures.all()}
    assert sorted(carried.pictures.values_list("jpeg")) == sorted(stored.pictures.values_list("jpeg"))


def test_the_number_of_queries_does_not_grow(project, cast, slides, signed_in):
    client = signed_in(cast.admin)

    def queries():
        stored = evaluated(project)
        addresses = [f"/evaluations/{stored.pk}/", f"/projects/{project.pk}/evaluations/"]
        client.get(addresses[0])  # records the exposure
        with CaptureQueriesContext(connection) as captured:
            for address in [*addresses, *(f"/api{address}" for address in addresses)]:
                assert client.get(address).status_code == 200
        return len(captured)

    before = queries()
    for number in range(3):
        add_test_slide(project, cast.admin, f"more {number}", missed=True, lab=f"Lab {number}")
    assert queries() == before
