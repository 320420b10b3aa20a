"""What a person is told in the site, and what of it is mailed."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotations.blind.lifecycle import assign_slides, draft_assignment, open_assignment
from coverslip.accounts.models import User
from coverslip.mail.models import Mail
from coverslip.notifications.letters import SUBJECTS
from coverslip.notifications.mailing import queue_news
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.notifications.notifying import notify
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo
from coverslip_ops.erasure.eraser import erase
from tests.support.helpers import add_slide, at_once, class_id, picture
from tests.support.mail import give_addresses, link_in, text_of
from tests.support.studies import send

PATIENT = "Quillfeather"


@pytest.fixture
def tell(project, cast):
    give_addresses(cast.annotator)

    def tell_annotator(kind=NotificationKind.MENTIONED, path="/account/", **about):
        notify([cast.annotator, cast.admin], kind, project=project, path=path, by=cast.admin, **about)

    return tell_annotator


@pytest.fixture
def annotator(cast, signed_in):
    return signed_in(cast.annotator)


def texts(client):
    return [row["text"] for row in client.get("/api/notifications/").json()["results"]]


def unread(client):
    return client.get("/api/notifications/unread/").json()["unread"]


def test_repeats_make_one_line_until_she_follows_it(tell, annotator, cast, signed_in):
    assert 'title="Notifications" hidden' in annotator.get("/").text
    tell(NotificationKind.ASSIGNED, count=30)
    tell(NotificationKind.ASSIGNED, count=10)
    assert 'id="bell-count">1<' in annotator.get("/").text
    assert texts(annotator) == ["admin has given you 40 slides."]
    link = f"/notifications/{Notification.objects.get().pk}/"
    assert signed_in(cast.admin).get(link).url == "/notifications/"
    assert unread(annotator) == 1
    assert annotator.get(link).url == "/account/"
    assert unread(annotator) == 0
    tell(NotificationKind.ASSIGNED)
    assert texts(annotator) == ["admin has given you 1 slide.", "admin has given you 40 slides."]


def test_marking_all_as_read_spares_what_she_has_not_seen(tell, annotator):
    tell(NotificationKind.REPLIED)
    tell(NotificationKind.MENTIONED)
    shown_at = annotator.get("/notifications/").context["shown_at"]
    tell(NotificationKind.MENTIONED)
    assert annotator.post("/api/notifications/read/", {"until": shown_at}).status_code == 204
    assert Notification.objects.get(read_at=None).kind == NotificationKind.MENTIONED


def test_a_page_knows_that_a_notification_leads_to_it_except_the_first(tell, annotator):
    tell(path="/")
    tell(path="/account/?from=note")
    arrivals = [
        path for path in ("/", "/account/", "/account/?from=note") if "data-arrived" in annotator.get(path).text
    ]
    assert arrivals == ["/account/?from=note"]
    send(annotator, "post", "/api/notifications/read/", path=arrivals[0])
    assert Notification.objects.get(read_at=None).path == "/"


def test_forty_events_make_one_mail_and_the_next_waits(mail_server, tell):
    for number in range(40):
        tell(path=f"/slides/{number}/")
    assert mail_server.after(minutes=1) == []
    [message] = mail_server.after(minutes=2)
    assert (message.recipients, message["Subject"]) == (["annotator@hospital.example"], "Coverslip: You were mentioned")
    assert "admin has mentioned you 40 times" in text_of(message)
    assert link_in(message) == "/notifications/"
    tell(path="/slides/0/")
    assert mail_server.after(minutes=20) == []
    [message] = mail_server.after(minutes=11)
    assert "admin has mentioned you in a note." in text_of(message)
    assert link_in(message) == f"/notifications/{Notification.objects.first().pk}/"
    assert mail_server.after(hours=1) == []


def test_two_workers_make_one_mail(mail_server, tell):
    tell()
    Notification.objects.update(created_at=timezone.now() - timedelta(hours=1))
    at_once(queue_news, queue_news, queue_news)
    assert Mail.objects.count() == 1


def test_no_kind_names_a_patient_in_a_mail(mail_server, tell, project, cast, signed_in):
    slide = add_slide(project, f"{PATIENT} left toe", picture(40, 30), case=f"{PATIENT}, Ada")
    Project.objects.filter(pk=project.pk).update(name=f"The family {PATIENT}")
    give_addresses(cast.admin)
    for count in (1, 3):
        for kind in NotificationKind:
            notify([cast.admin], kind, project=project, path="/", by=cast.annotator, slide=slide, count=count)
        [message] = mail_server.after(hours=1)
        assert text_of(message).count("/notifications/") == len(NotificationKind)
        assert PATIENT not in f"{message.items()}{text_of(message)}"
        assert text_of(message).isascii()  # so it holds no reference to a name either
    assert f"annotator has mentioned you in a note on {PATIENT} left toe.png." in texts(signed_in(cast.admin))
    assert set(SUBJECTS) == set(NotificationKind)


LOSSES = {
    "read": lambda user, slide: user.notifications.update(read_at=timezone.now()),
    "switched off": lambda user, slide: User.objects.update(wants_mail=False),
    "deactivated": lambda user, slide: User.objects.update(is_active=False),
    "removed": lambda user, slide: user.memberships.all().delete(),
    "made a reader": lambda user, slide: user.memberships.update(role="reader"),
    "embargoed": lambda user, slide: Embargo.objects.create(slide=slide, user=user, holder="study:1"),
    "erased": lambda user, slide: erase(subject=slide.case, by=None),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_what_is_outdated_by_the_time_of_sending_is_not_mailed(mail_server, tell, cast, slide, loss):
    tell(slide=slide)
    mail_server.refusals["RCPT"] = "451 Later"
    mail_server.after(minutes=5)
    assert Mail.objects.get().state == "waiting"
    mail_server.refusals.clear()
    LOSSES[loss](cast.annotator, slide)
    assert mail_server.after(hours=1) == []
    assert Mail.objects.get().state == "dropped"


@pytest.mark.parametrize("loss", ["removed", "made a reader", "embargoed", "erased"])
def test_nor_does_it_show(tell, annotator, cast, slide, loss):
    tell(slide=slide)
    link = f"/notifications/{Notification.objects.get().pk}/"
    LOSSES[loss](cast.annotator, slide)
    assert (texts(annotator), unread(annotator), annotator.get(link).url) == ([], 0, "/notifications/")
    assert 'title="Notifications" hidden' in annotator.get("/notifications/").text


def test_waiting_news_follows_a_corrected_address_but_old_news_does_not(mail_server, tell, cast):
    tell(NotificationKind.REPLIED)
    Notification.objects.update(happened_at=timezone.now() - timedelta(days=8))
    tell()
    mail_server.refusals["RCPT"] = "451 Later"
    mail_server.after(minutes=5)
    mail_server.refusals.clear()
    User.objects.filter(pk=cast.annotator.pk).update(email="right@hospital.example")
    mail_server.after(minutes=1)
    [message] = mail_server.after(minutes=1)
    assert (message.recipients, message["Subject"]) == (["right@hospital.example"], "Coverslip: You were mentioned")


def test_only_what_was_read_long_ago_is_deleted(mail_server, tell):
    tell(NotificationKind.REPLIED)
    Notification.objects.update(read_at=timezone.now() - timedelta(days=91))
    tell()
    mail_server.after(days=91)
    assert Notification.objects.get().kind == NotificationKind.MENTIONED


def test_blind_outlining_is_announced_although_its_slides_are_hidden(project, cast, slide, annotator):
    people = [cast.admin.pk, cast.annotator.pk]
    classes = [class_id(project, "tinea")]
    assignment = draft_assignment(project=project, name="Blind", people=people, classes=classes, by=cast.admin)
    assign_slides(assignment=assignment, slides=[slide.pk], by=cast.admin)
    assert texts(annotator) == []
    open_assignment(assignment=assignment, by=cast.admin)
    assert texts(annotator) == ["admin has given you 1 slide to outline blind."]
    assert annotator.get(f"/notifications/{Notification.objects.get().pk}/", follow=True).status_code == 200


def test_queries_do_not_grow_with_the_notifications(tell, annotator, project):
    def queries_with_one_more(name):
        tell(slide=add_slide(project, name, picture(20 + len(name), 20)))
        with CaptureQueriesContext(connection) as queries:
            annotator.get("/notifications/")
            annotator.get("/api/notifications/")
        return len(queries)

    assert len({queries_with_one_more(name) for name in ("a", "bb", "ccc")}) == 1
