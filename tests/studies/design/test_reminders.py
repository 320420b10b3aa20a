"""What readers are told, in the site and by mail."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from coverslip.accounts.models import User
from coverslip.notifications.models import Notification
from coverslip_ops.erasure.eraser import erase
from studies.design.links import withdraw_link
from studies.design.models import Study
from studies.design.reminders import announce_second_arms
from studies.design.stages import close_study, open_study
from studies.reading.models import Reading, Vote
from studies.reading.voting import hand_in
from tests.support.helpers import at_once
from tests.support.mail import give_addresses, link_in, text_of
from tests.support.studies import draft, labelled_slides, link_for, opened, reading_of, refusal, vote

ADDRESS = "expert@elsewhere.example"
PATIENT = "Quillfeather"


@pytest.fixture
def study(project, cast):
    """A reader from outside, and a member."""
    return opened(project, labelled_slides(project, "pnp"), readers=["A", cast.reader])


@pytest.fixture
def days_later(mail_server):
    def wait(days):
        Reading.objects.update(opens_at=F("opens_at") - timedelta(days))
        Vote.objects.update(created_at=F("created_at") - timedelta(days))
        return mail_server.after(days=days)

    return wait


def reader_url(study, name, what):
    return f"/api/study-readers/{study.readers.get(name=name).pk}/{what}/"


def gets_in(path):
    answer = Client().post(path, follow=True)
    return answer.status_code == 200 and answer.request["PATH_INFO"].startswith("/readings/")


def test_a_reminder_lets_her_in_and_leaves_her_link_and_session_alone(mail_server, study, admin):
    Study.objects.update(name=PATIENT, question=PATIENT, instructions=PATIENT)
    shown = admin.post(reader_url(study, "A", "link"), {"email": ADDRESS}).json()["link"]
    [invitation] = mail_server.after()
    assert "admin asks you to read 3 cases" in text_of(invitation)
    browser = Client()
    reading_page = browser.post(link_in(invitation)).url
    vote(study, "A", "p--")
    assert admin.post(reader_url(study, "A", "reminder")).status_code == 202
    assert "within the last hour" in refusal(admin.post(reader_url(study, "A", "reminder")))
    [reminder] = mail_server.after()
    assert reminder.recipients == [ADDRESS]
    assert "answered 1 of 3 cases" in text_of(reminder)
    assert PATIENT not in f"{invitation}{reminder}"
    assert f"Reminder mailed to {ADDRESS}" in admin.get(f"/studies/{study.pk}/").text
    links = [shown, link_in(invitation), link_in(reminder)]
    assert all(map(gets_in, links))
    assert browser.get(reading_page).status_code == 200
    link_for(study, "A")
    assert not any(map(gets_in, links))
    assert "give an address" in refusal(admin.post(reader_url(study, "A", "reminder")))


def test_a_withdrawn_link_is_not_mailed_and_its_mailed_one_ends(mail_server, study, admin):
    link_for(study, "A", email=ADDRESS)
    [message] = mail_server.after()
    admin.post(reader_url(study, "A", "reminder"))
    withdraw_link(reader=study.readers.get(name="A"), by=None)
    assert mail_server.after() == []
    assert not gets_in(link_in(message))


def test_a_link_to_a_mistyped_address_is_replaced_before_it_goes(mail_server, study):
    link_for(study, "A", email="typo@elsewhere.example")
    link_for(study, "A", email=ADDRESS)
    assert [message.recipients for message in mail_server.after()] == [[ADDRESS]]


def test_idle_readers_are_reminded_weekly_and_three_times(study, days_later):
    link_for(study, "A", email=ADDRESS, days=200)
    days_later(5)
    vote(study, "A", "p--")
    days = [day for day in range(1, 40) if days_later(1.001)]
    assert days == [7, 14, 21]


def test_who_has_handed_in_left_or_turned_mail_off_is_not_reminded(study, cast, admin, days_later):
    link_for(study, "A", email=ADDRESS)
    days_later(0)
    vote(study, "A", "pnp")
    hand_in(reading=reading_of(study, "A"))
    assert "nothing to read" in refusal(admin.post(reader_url(study, "A", "reminder")))
    give_addresses(cast.reader)
    User.objects.update(wants_mail=False)
    assert days_later(8) == []
    User.objects.update(wants_mail=True)
    [message] = days_later(0)
    assert link_in(message) == f"/readings/{reading_of(study, cast.reader).pk}/"
    cast.reader.memberships.all().delete()
    assert days_later(8) == []


def test_a_member_is_led_to_her_reading_even_after_an_erasure(study, cast, signed_in):
    erase(subject=study.items.first().slide.case, by=None)
    reader = signed_in(cast.reader)
    [row] = reader.get("/api/notifications/").json()["results"]
    assert row["text"] == "Coverslip asks you to read the cases of a study."
    assert reader.get(row["path"]).status_code == 200


def test_a_link_from_the_draft_is_followed_by_a_mail_when_there_is_something_to_read(mail_server, project):
    study = draft(project, labelled_slides(project, "pn"), readers=["A", "B", ("C", "adjudicator")])
    for name in "AC":
        link_for(study, name, email=f"{name}@elsewhere.example")
    assert all("You get a mail when" in text_of(message) for message in mail_server.after())
    open_study(study=study, by=None)
    assert [message["To"] for message in mail_server.after()] == ["A@elsewhere.example"]
    vote(study, "A", "pn")
    vote(study, "B", "pp")
    close_study(study=study, by=None)
    [message] = mail_server.after()
    assert message["To"] == "C@elsewhere.example"
    assert "tied on 1 case" in text_of(message)
    assert gets_in(link_in(message))


def test_the_second_arm_is_announced_once_when_the_washout_is_over(mail_server, study, cast, days_later):
    Study.objects.update(second_arm=True, washout_days=14)
    give_addresses(cast.reader)
    link_for(study, "A", email=ADDRESS)
    days_later(1)
    for name in ("A", cast.reader):
        vote(study, name, "pnp")
        hand_in(reading=Reading.objects.get(reader__name=str(name)))
    assert days_later(13) == []
    Reading.objects.update(opens_at=F("opens_at") - timedelta(2))
    at_once(announce_second_arms, announce_second_arms)
    messages = {message["To"]: message for message in mail_server.after(minutes=5)}
    assert len(mail_server.messages) == 4
    assert all("second part" in messages[address]["Subject"] for address in (ADDRESS, cast.reader.email))
    assert Client().post(link_in(messages[ADDRESS])).url == f"/readings/{reading_of(study, 'A', 'assisted').pk}/"
    assert Notification.objects.get(kind="second-arm").count == 1
    assert mail_server.after(days=1) == []
