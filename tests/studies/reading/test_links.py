"""A reader's link: who takes it, how it is reissued, and what time does to it."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.http import Http404
from django.test import Client
from django.utils import timezone

from coverslip.errors import CoverslipError
from studies.design.links import redeem_link
from studies.reading.models import Vote
from studies.reading.voting import cast_vote
from tests.support.studies import by_link, labelled_slides, link_for, opened, refusal, rows_of, send, trained


@pytest.fixture
def study(project):
    return opened(project, labelled_slides(project, "pn"))


@pytest.fixture
def days_pass(monkeypatch):
    """Moves Django's clock, which sessions, links and washouts go by."""

    def advance(days):
        earlier = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: earlier() + timedelta(days=days))

    return advance


def reissue(admin, study, name="A", **body):
    return send(admin, "post", f"/api/study-readers/{study.readers.get(name=name).pk}/link/", **body)


def follow(link, client=None, **choice):
    """The browser, and the address of the reading that the link leads it to."""
    client = client or Client()
    return client, "/api" + client.post(link, choice).url


def answer(client, url, *answers):
    places = enumerate(answers)
    return [send(client, "put", f"{url}cases/{at}/vote/", answer=text, seconds=3).status_code for at, text in places]


def taken_by(user, study, signed_in):
    return follow(link_for(study, "A"), signed_in(user), asked_about=user.pk, own_account="yes")


def test_a_link_asks_before_it_is_bound_to_whoever_is_signed_in(study, cast, signed_in):
    link, client = link_for(study, "A"), signed_in(cast.annotator)
    assert "Who are you?" in client.get(link).text
    for stale in ({}, {"asked_about": cast.reader.pk, "own_account": "yes"}):
        assert "Please choose again" in client.post(link, stale).text
    assert study.readers.get(name="A").user is None

    _, url = follow(link, client, asked_about=cast.annotator.pk)
    assert study.readers.get(name="A").user.guest
    assert answer(client, url, "positive") == [204]
    assert client.get(f"/api/projects/{study.project_id}/").status_code == 404, "the member is signed out"
    assert not cast.annotator.seats.exists()


def test_a_reissued_link_drops_what_the_wrong_person_answered(study, cast, signed_in, admin):
    slide = f"/api/slides/{study.items.first().slide_id}/"
    member, old_url = taken_by(cast.annotator, study, signed_in)
    answer(member, old_url, "positive", "positive")
    member.post(f"{old_url}hand-in/")
    assert "opened under the account of annotator" in admin.get(f"/studies/{study.pk}/").text
    assert "Say whether A gave them" in refusal(reissue(admin, study))
    assert member.get(slide).status_code == 404

    reader, url = follow(reissue(admin, study, votes="discard").json()["link"])
    assert member.get(slide).status_code == 200
    assert answer(member, url, "positive") == answer(member, old_url, "positive") == [404]
    assert answer(reader, old_url, "positive") == [404], "a vote that waited in a shared browser"
    assert reader.get(url).json()["answers"] == [None, None]
    answer(reader, url, "negative")
    admin.post(f"/api/studies/{study.pk}/close/")
    assert [row["answer"] for row in rows_of(admin.get(f"/api/studies/{study.pk}/history/"))] == ["negative"]
    assert "discarded 2 votes unseen" in admin.get(f"/api/studies/{study.pk}/report/").text


def test_a_reissued_link_keeps_what_the_reader_answered_under_another_account(study, cast, signed_in, admin):
    member, url = taken_by(cast.annotator, study, signed_in)
    answer(member, url, "positive")
    on_its_way = study.readers.get(name="A").readings.select_related("reader__user").get()
    reader, same_url = follow(reissue(admin, study, votes="keep").json()["link"])
    with pytest.raises(Http404):
        cast_vote(reading=on_its_way, place=1, answer="positive", seconds=1)
    assert member.get(url).status_code == 404
    assert reader.get(same_url).json()["answers"] == ["positive", None]


def test_a_link_that_was_taken_without_a_vote_is_reissued_without_a_question(study, cast, signed_in, admin):
    _, old_url = taken_by(cast.annotator, study, signed_in)
    _, url = follow(reissue(admin, study).json()["link"])
    assert url != old_url
    assert not cast.annotator.seats.exists()


def test_the_votes_by_a_link_that_went_astray_can_be_discarded_too(study, admin):
    stranger, url = follow(link_for(study, "A"))
    answer(stranger, url, "positive")
    reissue(admin, study, votes="discard")
    assert (Vote.objects.count(), stranger.get("/api/readings/").status_code) == (0, 401)


@pytest.mark.long
def test_a_link_that_was_bound_before_the_upgrade_can_be_reissued(project, cast, signed_in):
    study = opened(project, labelled_slides(project, "p"), ["A", "B", cast.reader])
    taken_by(cast.annotator, study, signed_in)
    by_link(study, "B")
    call_command("migrate", "studies", "0004", verbosity=0)
    call_command("migrate", verbosity=0)
    assert [reader.bound_by_link for reader in study.readers.all()] == [True, False, False]


def test_a_member_who_was_added_as_one_gets_no_link(project, cast, admin):
    study = opened(project, labelled_slides(project, "p"), [cast.reader, "B"])
    assert "needs no link" in refusal(reissue(admin, study, "reader", votes="discard"))


def test_a_link_that_is_replaced_while_it_is_opened_takes_no_seat(study, cast, admin):
    link_for(study, "A")
    as_found = study.readers.get(name="A")
    reissue(admin, study)
    with pytest.raises(CoverslipError, match="just been replaced"):
        redeem_link(reader=as_found, account=cast.annotator)


def test_a_link_expires_and_a_new_one_leads_back_to_the_votes(study, cast, signed_in, admin, days_pass):
    link = reissue(admin, study).json()["link"]
    reader, url = follow(link)
    answer(reader, url, "positive")
    days_pass(29.9)
    assert reader.get(f"{url}cases/1/").status_code == 200
    days_pass(0.2)
    assert answer(reader, url, "negative") == [401]
    for response in (reader.get(link), Client().post(link)):
        assert (response.status_code, "your answers are kept" in response.text) == (404, True)
    admin = signed_in(cast.admin)
    assert "The link no longer works" in admin.get(f"/studies/{study.pk}/").text
    follow(reissue(admin, study).json()["link"], reader)
    assert reader.get(url).json()["answers"] == ["positive", None]


@pytest.fixture
def two_arms(project, cast):
    slides = labelled_slides(project, "pn")
    trained(project, cast.admin)
    return opened(project, slides, reference="truth", second_arm=True, washout_days=14)


def test_a_washout_runs_out_and_the_same_link_opens_the_second_arm(two_arms, cast, signed_in, days_pass):
    page, link = f"/studies/{two_arms.pk}/", link_for(two_arms, "A")
    days_pass(40)  # so late that the link, as it was made, would expire during the washout
    reader, first = follow(link)
    answer(reader, first, "negative", "negative")
    reader.post(f"{first}hand-in/")
    days_pass(13.9)
    _, second = follow(link, reader)
    assert "There is a second part" in reader.get(second.removeprefix("/api")).text
    assert (answer(reader, second, "positive"), reader.get(f"{second}cases/0/").status_code) == ([400], 404)
    assert "cancels the second arm, which has not begun" in signed_in(cast.admin).get(page).text

    days_pass(0.2)
    assert reader.get(link).url == second.removeprefix("/api")
    advice = [reader.get(f"{second}cases/{place}/").json()["model"]["answer"] for place in range(2)]
    assert answer(reader, second, *advice) == [204, 204]
    reader.post(f"{second}hand-in/")
    admin = signed_in(cast.admin)
    assert "cancels the rest of the second arm for B." in admin.get(page).text
    admin.post(f"/api{page}close/")
    report = admin.get(page).text
    assert "went from 50% to 100%" in report
    assert "a clear gain" not in report
    assert "opened for 1 reader after a washout of 14 days" in report


def test_a_second_arm_that_never_opened_is_not_described(two_arms, cast, admin, signed_in, days_pass):
    reader = by_link(two_arms, "A")
    url = f"/api/readings/{reader.get('/api/readings/').json()['results'][0]['id']}/"
    answer(reader, url, "positive", "negative")
    reader.post(f"{url}hand-in/")
    admin.post(f"/api/studies/{two_arms.pk}/close/")
    days_pass(20)
    report = signed_in(cast.admin).get(f"/api/studies/{two_arms.pk}/report/").text
    assert "the voting ended before it opened for any reader" in report
    assert "In a second arm" not in report
