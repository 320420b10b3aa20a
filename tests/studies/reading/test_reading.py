import io
import uuid
from datetime import timedelta

import numpy as np
import pytest
from django.test import Client
from django.utils import timezone
from PIL import Image

from coverslip.accounts.people import update_person
from coverslip.errors import CoverslipError
from coverslip.projects.members import change_role, invite, remove_member
from studies.design.cases import add_cases
from studies.design.links import issue_link
from studies.design.stages import close_study, open_study
from studies.reading.models import Reading, Vote
from studies.reading.voting import cast_vote, hand_in
from studies.reports.study_data import final_votes
from tests.support.helpers import at_once, draw
from tests.support.studies import (
    BOX,
    by_link,
    draft,
    labelled_slide,
    labelled_slides,
    link_for,
    opened,
    place_of,
    reading_of,
    refusal,
    send,
    sources,
    trained,
    vote,
)


@pytest.fixture
def study(project):
    return opened(project, labelled_slides(project, "pn"))


def url_of(study, name, arm="unaided"):
    return f"/api/readings/{reading_of(study, name, arm).pk}/"


def put_vote(client, url, place, answer, **more):
    return send(client, "put", f"{url}cases/{place}/vote/", **{"answer": answer, "seconds": 3} | more)


def ordered_id(milliseconds):
    return str(uuid.UUID(int=milliseconds << 80 | 7 << 76 | 2 << 62))


def test_each_reader_has_her_own_order_and_only_beginners_see_examples(project):
    slides = labelled_slides(project, "pn" * 8)
    study = draft(project, slides[2:], ["A", "B", ("C", "beginner")])
    add_cases(study=study, sources=sources(slides[:2]), teaching=True, by=None)
    open_study(study=study, by=None)
    first, second, beginner = (reading_of(study, name) for name in "ABC")
    assert first.order != second.order
    assert sorted(first.order) == sorted(second.order) == sorted(beginner.order[2:]) != first.order
    client, url = by_link(study, "C"), url_of(study, "C")
    shown = [client.get(f"{url}cases/{place}/").json()["example"] for place in range(3)]
    assert (sorted(shown[:2]), shown[2]) == (["negative", "positive"], None)
    assert "no case to vote on" in refusal(put_vote(client, url, 0, "positive"))


def test_a_reader_resumes_on_another_computer(study):
    link, url = link_for(study, "A"), url_of(study, "A")
    office, home = Client(), Client()
    assert office.get(link).status_code == 200
    assert office.get(url).status_code == 401, "a mail program's preview signs nobody in"
    office.post(link)
    put_vote(office, url, 1, "negative")
    assert home.post(link).url == url.removeprefix("/api")
    assert home.get(url).json()["answers"] == [None, "negative"]


def test_changes_are_kept_and_a_repeated_or_late_vote_changes_nothing(study):
    client, url = by_link(study, "A"), url_of(study, "A")
    for answer, moment in (("positive", 10), ("negative", 30), ("positive", 10), ("not classifiable", 20)):
        assert put_vote(client, url, 0, answer, request_id=ordered_id(moment)).status_code == 204
    assert list(Vote.objects.values_list("answer", flat=True)) == ["positive", "negative", "not classifiable"]
    assert [(each.answer, each.seconds) for each in final_votes(study, "unaided")] == [("negative", 9)]


def test_a_device_whose_clock_is_slow_changes_the_vote_that_it_shows(study):
    client, url = by_link(study, "A"), url_of(study, "A")
    put_vote(client, url, 0, "positive", request_id=ordered_id(3_600_000))
    put_vote(client, url, 0, "negative", request_id=ordered_id(10), replaces="positive")
    assert client.get(url).json()["answers"][0] == "negative"


def test_a_vote_must_be_one_of_the_answers_with_a_real_time(project):
    study = opened(project, labelled_slides(project, "p"), unclassifiable=False)
    client, url = by_link(study, "A"), url_of(study, "A")
    assert "not one of: positive, negative" in refusal(put_vote(client, url, 0, "not classifiable"))
    assert "seconds" in refusal(put_vote(client, url, 0, "positive", seconds=-1))
    assert "no case" in refusal(put_vote(client, url, 1, "positive"))
    assert not Vote.objects.exists()


def test_votes_at_the_same_moment_leave_one_final_and_none_after_the_closing(study):
    def voting(answer):
        return lambda: cast_vote(reading=reading_of(study, "A"), place=0, answer=answer, seconds=1)

    assert at_once(*map(voting, ["positive", "negative"] * 2)) == [None] * 4
    assert Vote.objects.filter(current=True).count() == 1
    outcomes = at_once(lambda: close_study(study=study, by=None), *map(voting, ["positive"] * 3))
    assert all(each is None or isinstance(each, CoverslipError) for each in outcomes)
    assert not Vote.objects.filter(created_at__gt=study.closed_at).exists()


def test_handing_in_needs_every_answer_and_makes_them_final(study):
    client, url = by_link(study, "A"), url_of(study, "A")
    put_vote(client, url, 0, "positive")
    assert "no answer yet for 1 case" in refusal(client.post(f"{url}hand-in/"))
    put_vote(client, url, 1, "positive")
    assert [client.post(f"{url}hand-in/").status_code for _ in range(2)] == [204, 204]
    assert "handed in" in refusal(put_vote(client, url, 0, "negative"))
    assert client.get(f"{url}cases/0/picture/").status_code == 404


def test_a_closed_study_takes_no_vote_and_shows_no_slide(study):
    client, url = by_link(study, "A"), url_of(study, "A")
    put_vote(client, url, 0, "positive", request_id=ordered_id(1))
    close_study(study=study, by=None)
    assert put_vote(client, url, 0, "positive", request_id=ordered_id(1)).status_code == 204, "it had arrived"
    assert "has ended" in refusal(put_vote(client, url, 1, "negative"))
    assert [client.get(f"{url}cases/0/{part}").status_code for part in ("", "picture/", "tiles/0/0/0/")] == [404] * 3
    assert b"The study has ended" in client.get(url.removeprefix("/api")).content


def test_a_locked_view_is_one_picture_around_the_object(project, cast):
    slide = labelled_slide(project, "corner", "positive", dark=[(370, 20, 390, 40)])
    study = draft(project, design="objects")
    add_cases(study=study, sources=[f"shape-{draw(slide, cast.admin, 'tinea', (370, 20, 390, 40)).shape_id}"], by=None)
    open_study(study=study, by=None)
    client, url = by_link(study, "A"), url_of(study, "A") + "cases/0/"
    shown = client.get(url).json()
    assert shown == {
        "layout": None,
        "stains": [],
        "planes": 1,
        "caveat": "",
        "view": [80, 0, 320, 300],
        "frame": [360, 10, 40, 40],
        "example": None,
        "model": None,
    }
    rows, columns = np.nonzero(np.asarray(Image.open(io.BytesIO(client.get(f"{url}picture/").content)))[..., 1] < 90)
    assert (columns.min() + 80, rows.min(), columns.max() + 81, rows.max() + 1) == (370, 20, 390, 40)
    assert client.get(f"{url}tiles/0/0/0/").status_code == 404


def test_the_second_arm_shows_the_model_only_after_the_washout(project, cast, signed_in):
    positive, _ = slides = labelled_slides(project, "pn")
    trained(project, cast.admin)
    study = opened(project, slides, [cast.annotator, "B"], second_arm=True, washout_days=14)
    client = signed_in(cast.annotator)
    assert client.get(url_of(study, "annotator") + "cases/0/").json()["model"] is None
    vote(study, "annotator", "nn")
    hand_in(reading=reading_of(study, "annotator"))
    second, url = reading_of(study, "annotator", "assisted"), url_of(study, "annotator", "assisted")
    assert round((second.opens_at - timezone.now()) / timedelta(days=1)) == 14
    assert client.get(f"{url}cases/0/").status_code == 404
    assert "not begun" in refusal(put_vote(client, url, 0, "positive"))

    Reading.objects.filter(pk=second.pk).update(opens_at=timezone.now())
    assert client.get(url).json()["answers"] == [None, None]
    model = client.get(f"{url}cases/{place_of(second, positive)}/").json()["model"]
    [finding] = model["findings"]
    corners = np.reshape(finding["coordinates"], (-1, 2))
    assert (model["answer"], [*corners.min(0), *corners.max(0)]) == ("positive", pytest.approx(BOX, abs=1))
    assert positive.exposures.filter(user=cast.annotator).exists()


@pytest.mark.parametrize("how", ["expires", "is replaced", "is withdrawn"])
def test_access_ends_when_the_link(how, study, admin):
    link, url, client, reader = link_for(study, "A"), url_of(study, "A"), Client(), study.readers.get(name="A")
    client.post(link)
    put_vote(client, url, 0, "positive")
    if how == "expires":
        study.readers.update(expires_at=timezone.now())
    else:
        admin.generic("POST" if how == "is replaced" else "DELETE", f"/api/study-readers/{reader.pk}/link/")
    assert client.get(f"{url}cases/0/").status_code in (401, 404)
    assert Client().post(link).status_code == 404
    assert by_link(study, "A").get(url).json()["answers"] == ["positive", None]


@pytest.mark.parametrize("how", ["removed", "demoted", "deactivated"])
def test_an_admin_who_has_gone_keeps_no_way_in_by_a_link_that_she_made(how, project, study, cast, admin):
    maker = project.memberships.create(user=cast.outsider, role="admin")
    link, kept = f"/read/{issue_link(reader=study.readers.get(name='A'), by=maker.user)}/", Client()
    kept.post(link)
    tile = f"{url_of(study, 'A')}cases/0/tiles/0/0/0/"
    assert kept.get(tile).status_code == 200
    {
        "removed": lambda: remove_member(membership=maker, by=None),
        "demoted": lambda: change_role(membership=maker, role="annotator", by=None),
        "deactivated": lambda: update_person(user=maker.user, active=False, by=None),
    }[how]()
    assert (kept.get(tile).status_code, Client().post(link).status_code) == (404, 404)
    assert "The link no longer works" in admin.get(f"/studies/{study.pk}/").text
    assert (by_link(study, "A").get(tile).status_code, kept.get(tile).status_code) == (200, 401)


def test_a_link_opens_nothing_but_its_study(project, study, admin):
    client = by_link(study, "A")
    guest = study.readers.get(name="A").user
    assert client.get(url_of(study, "B")).status_code == 404
    assert "cannot be exchanged" in refusal(client.post("/api/tokens/", {"name": "for later"}))
    client.post(f"/join/{invite(project=project, role='annotator', by=None)[1]}/")
    refusal(admin.post(f"/api/projects/{project.pk}/members/", {"username": guest.username, "role": "annotator"}))
    assert not guest.memberships.exists()


def test_an_admin_who_tries_a_link_does_not_use_it(study, admin):
    assert b"Send it on" in admin.post(link_for(study, "A")).content
    assert study.readers.get(name="A").user is None


def test_a_colleague_who_follows_a_link_is_blinded_and_it_never_signs_in_as_her(study, cast, signed_in):
    link, client, slide = link_for(study, "A"), signed_in(cast.annotator), study.items.first().slide
    draw(slide, cast.annotator, "tinea", BOX)
    assert client.post(link, {"asked_about": cast.annotator.pk, "own_account": "yes"}).status_code == 302
    assert client.get(f"/api/slides/{slide.pk}/").status_code == 404
    assert study.readers.get(name="A").flags == ["annotated or labelled the slide of 1 case"]
    stranger = Client()
    assert b"Sign in" in stranger.post(link).content
    assert stranger.get("/api/readings/").status_code == 401


def test_a_removed_member_reads_no_further_and_her_votes_stay(project, cast, admin, signed_in):
    study = opened(project, labelled_slides(project, "pn"), [cast.reader, "B"])
    client, url = signed_in(cast.reader), url_of(study, "reader")
    assert b"0 of 2 answered" in client.get("/").content
    put_vote(client, url, 0, "positive")
    admin.delete(f"/api/members/{cast.reader.memberships.get().pk}/")
    assert client.get(f"{url}cases/1/").status_code == 404
    assert len(final_votes(study, "unaided")) == 1
