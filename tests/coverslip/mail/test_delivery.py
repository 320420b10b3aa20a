"""The way from the outbox to a real SMTP server."""

import smtplib
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.core.mail import send_mail
from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.mail import delivery
from coverslip.mail.addresses import is_address
from coverslip.mail.delivery import send_due_mail, send_test_mail_now
from coverslip.mail.letters import queue_test_mail
from coverslip.mail.models import Mail
from coverslip.notifications.notifying import notify
from coverslip_ops.announcing import announce_what_is_due
from coverslip_ops.doctor.checks import check_mail
from coverslip_site.cli.mail import send_test_mail
from coverslip_site.mail_settings import read_mail_settings
from tests.support.helpers import at_once
from tests.support.mail import SITE, MailServer, accepting, give_addresses, text_of, tls_context

ADDRESS = "somebody@hospital.example"
VALID = {"COVERSLIP_URL": SITE, "COVERSLIP_MAIL_HOST": "mail.hospital.example", "COVERSLIP_MAIL_FROM": ADDRESS}


def queued():
    return queue_test_mail(address=ADDRESS, by=None)


def test_without_settings_nothing_connects_or_waits(project, cast, signed_in, settings, monkeypatch):
    monkeypatch.setattr(smtplib.SMTP, "connect", lambda *_: pytest.fail("It has connected."))
    for name, value in read_mail_settings({}).items():
        setattr(settings, name, value)
    give_addresses(cast.annotator)
    notify([cast.annotator], "mentioned", project=project, path="/", by=cast.admin)
    cast.annotator.notifications.update(created_at=timezone.now() - timedelta(hours=1))
    announce_what_is_due()
    send_due_mail()
    send_mail("From a library", "Text", None, [ADDRESS])
    admin = signed_in(cast.admin)
    answer = admin.post(f"/api/projects/{project.pk}/invitations/", {"role": "reader", "email": ADDRESS})
    assert "No mail server is set" in answer.json()["detail"]
    assert not project.invitations.exists()
    assert not Mail.objects.exists()
    assert not [page for page in ("/account/", f"/projects/{project.pk}/members/") if "email" in admin.get(page).text]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"COVERSLIP_URL": ""}, "needs COVERSLIP_URL"),
        ({"COVERSLIP_MAIL_FROM": ""}, "COVERSLIP_MAIL_FROM"),
        ({"COVERSLIP_MAIL_FROM": f"{ADDRESS}\nBcc: {ADDRESS}"}, "COVERSLIP_MAIL_FROM"),
        ({"COVERSLIP_MAIL_PORT": "smtp"}, "COVERSLIP_MAIL_PORT"),
        ({"COVERSLIP_MAIL_SECURITY": "ssl"}, "starttls, tls or none"),
        ({"COVERSLIP_MAIL_USER": "a"}, "both"),
        ({"COVERSLIP_MAIL_USER": "a", "COVERSLIP_MAIL_PASSWORD": "ä"}, "ASCII"),
        ({"COVERSLIP_MAIL_USER": "a", "COVERSLIP_MAIL_PASSWORD": "b", "COVERSLIP_MAIL_SECURITY": "none"}, "in clear"),
    ],
)
def test_a_mistake_in_the_settings_is_named(variables, cause):
    with pytest.raises(SystemExit, match=cause):
        read_mail_settings(VALID | variables)


def test_mail_is_encrypted_by_default():
    assert read_mail_settings(VALID).items() >= {"EMAIL_USE_TLS": True, "EMAIL_PORT": 587}.items()


def test_only_one_plain_address_is_an_address():
    assert all(map(is_address, [ADDRESS, "o'brien+lab@hospital.example", "lab@münchen.example"]))
    others = ["", "nobody", f"{ADDRESS}\nBcc: {ADDRESS}", f"{ADDRESS}\n", f"{ADDRESS}, {ADDRESS}", f"A <{ADDRESS}>"]
    others += ['"a,b"@hospital.example', "=?utf-8?q?a?=@hospital.example", "a" * 250 + "@b.example"]
    assert not list(filter(is_address, others))


def test_starttls_needs_a_trusted_certificate_and_the_right_password(home, settings, tmp_path, monkeypatch):
    context, certificate = tls_context(tmp_path)
    guarded = {"require_starttls": True, "auth_required": True, "authenticator": accepting("lab", "right one")}
    with MailServer(tls_context=context, **guarded) as server:
        server.use_in(settings, SECURITY="starttls", USER="lab", PASSWORD="wrong one")
        queued()
        assert server.after() == []
        assert "certificate is not trusted" in check_mail().problems[0]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert server.after(minutes=15) == []
        assert "does not accept COVERSLIP_MAIL_USER" in check_mail().problems[0]
        server.use_in(settings, SECURITY="starttls", USER="lab", PASSWORD="right one")
        [message] = server.after(minutes=15)
    assert (message.recipients, message["From"]) == ([ADDRESS], "Coverslip <slides@hospital.example>")
    assert check_mail().problems == []


def test_tls_from_the_start(home, settings, tmp_path, monkeypatch):
    context, certificate = tls_context(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with MailServer(ssl_context=context) as server:
        server.use_in(settings, SECURITY="tls")
        assert send_test_mail_now(ADDRESS) == ""
    assert SITE in text_of(server.messages[0])


def test_a_server_without_starttls_gets_no_mail_in_clear(mail_server, settings):
    mail_server.use_in(settings, SECURITY="starttls")
    assert "does not offer STARTTLS" in send_test_mail_now(ADDRESS)
    assert mail_server.messages == []


def test_a_server_that_is_down_loses_nothing_and_the_admin_is_told(mail_server, signed_in):
    root = signed_in(User.objects.create_superuser("root"))
    with mail_server.down():
        assert root.post("/api/system/test-mail/", {"email": ADDRESS}).status_code == 202
        assert "is being sent" in root.get("/system/").text
        for _ in range(20):
            assert mail_server.after(hours=1) == []
        assert "cannot be reached: Connection refused" in root.get("/system/").text
        assert not root.get("/api/system/").json()["ok"]
    assert mail_server.after(minutes=1) == []
    assert len(mail_server.after(minutes=15)) == 1
    assert mail_server.after(days=1) == []
    assert f"Mailed to {ADDRESS}" in root.get("/system/").text


def test_a_busy_server_is_asked_again_but_a_wrong_address_is_not(mail_server):
    queued()
    mail_server.refusals["RCPT"] = "451 Greylisted"
    mail_server.after()
    assert "451 Greylisted" in check_mail().problems[0]
    mail_server.refusals["RCPT"] = "550 No such user"
    mail_server.after(minutes=1)
    mail_server.refusals.clear()
    assert mail_server.after(hours=1) == []
    assert check_mail().problems == []
    assert f"{ADDRESS} was refused" in check_mail().notes[0]


def test_mail_that_no_worker_takes_is_a_problem(mail_server):
    queued()
    assert check_mail().problems == []
    Mail.objects.update(due_at=timezone.now() - timedelta(minutes=6))
    assert "No worker sends mail" in check_mail().problems[0]


def test_two_workers_send_each_mail_once(mail_server):
    for number in range(12):
        queue_test_mail(address=f"{number}@hospital.example", by=None)
    at_once(send_due_mail, send_due_mail, send_due_mail)
    assert sorted(int(message["To"].partition("@")[0]) for message in mail_server.messages) == list(range(12))


def test_a_lost_goodbye_does_not_send_it_again(mail_server):
    queued()
    mail_server.refusals["QUIT"] = ""
    assert len(mail_server.after()) == 1
    assert mail_server.after(hours=1) == []


def test_the_mail_of_a_worker_that_died_goes_later(mail_server):
    assert delivery._claim(queued())
    assert mail_server.after(minutes=9) == []
    assert len(mail_server.after(minutes=2)) == 1


def test_a_change_that_is_rolled_back_mails_nothing(mail_server):
    with transaction.atomic():
        queued()
        transaction.set_rollback(True)
    assert mail_server.after() == []


def test_the_command_says_whether_the_server_took_it(mail_server):
    assert CliRunner().invoke(send_test_mail, [ADDRESS]).exit_code == 0
    with mail_server.down():
        assert "cannot be reached" in CliRunner().invoke(send_test_mail, [ADDRESS]).output
    assert mail_server.after(hours=1) == []
    assert len(mail_server.messages) == 1
