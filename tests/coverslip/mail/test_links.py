"""Invitations and reset links by mail, and people's addresses."""

import logging

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.test import Client

from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip_site.cli import people
from coverslip_site.monitoring.logs import JsonLogFormatter
from tests.support.installation import PASSWORD
from tests.support.mail import SITE, give_addresses, link_in, text_of
from tests.support.studies import refusal, send

ADDRESS = "newcomer@hospital.example"


@pytest.fixture
def invite(project, cast, signed_in):
    def post(**body):
        body = {"role": "annotator", "email": ADDRESS} | body
        return signed_in(cast.admin).post(f"/api/projects/{project.pk}/invitations/", body, HTTP_HOST="localhost:1")

    return post


def all_rows():
    return str([list(model._base_manager.values_list()) for model in apps.get_models()])


def secret_of(path):
    return path.split("/")[-2]


def test_she_joins_by_the_mail_and_that_uses_the_admins_link_up(mail_server, invite, project, cast):
    give_addresses(cast.admin)
    shown = invite(note="For the slides of Quillfeather").json()["link"].removeprefix(SITE)
    assert mail_server.messages == []
    [message] = mail_server.after()
    assert (message.recipients, message["Reply-To"]) == ([ADDRESS], cast.admin.email)
    assert not [word for word in ("localhost", "Quillfeather", project.name) if word in text_of(message)]
    mailed = link_in(message)
    assert not [path for path in (shown, mailed) if secret_of(path) in all_rows()]
    assert ADDRESS in Client().get(mailed).text
    form = {"full_name": "Newcomer", "username": "new", "email": ADDRESS, "password": PASSWORD, "again": PASSWORD}
    assert "no mail address" in Client().post(mailed, form | {"email": "nowhere"}).text
    assert Client().post(mailed, form).status_code == 302
    assert project.memberships.get(user__email=ADDRESS).role == "annotator"
    assert [Client().get(path).status_code for path in (shown, mailed)] == [404, 404]


def test_the_admin_has_the_link_while_the_server_is_down(mail_server, invite, project, cast, signed_in):
    with mail_server.down():
        shown = invite().json()["link"].removeprefix(SITE)
        mail_server.after()
        assert "will be tried again" in signed_in(cast.admin).get(f"/projects/{project.pk}/members/").text
    assert Client().get(shown).status_code == 200
    [message] = mail_server.after(minutes=1)
    assert Client().get(link_in(message)).status_code == 200


def test_a_withdrawn_invitation_ends_its_mail(mail_server, invite, project):
    invite()
    [message] = mail_server.after()
    invite()
    project.invitations.all().delete()
    assert mail_server.after() == []
    assert Client().get(link_in(message)).status_code == 404


def test_a_refusal_that_quotes_the_link_is_neither_stored_nor_logged(mail_server, invite, caplog):
    invite()
    mail_server.refusals["DATA"] = "554 Suspicious link {link}"
    with caplog.at_level(logging.WARNING, "coverslip"):
        mail_server.after()
    log = str(list(map(JsonLogFormatter().format, caplog.records)))
    assert "SMTPDataError" in log
    assert "Its answer was 554." in all_rows()
    assert "/join/" not in all_rows() + log


def test_typed_text_cannot_add_a_header(mail_server, invite, project, cast):
    assert "no mail address" in refusal(invite(email=f"{ADDRESS}\r\nBcc: other@hospital.example"))
    assert not project.invitations.exists()
    User.objects.filter(pk=cast.admin.pk).update(first_name="Zoë {0}\r\nBcc: other@hospital.example")
    invite(email=f" {ADDRESS} ")
    [message] = mail_server.after()
    assert (message.recipients, message["Bcc"]) == ([ADDRESS], None)
    assert text_of(message).startswith("Zoë {0} Bcc")


def test_a_reset_link_is_mailed_only_if_asked_and_a_newer_one_ends_it(mail_server, cast, signed_in):
    root = signed_in(User.objects.create_superuser("root"))
    give_addresses(cast.annotator)
    url = f"/api/people/{cast.annotator.pk}/reset-link/"
    root.post(url)
    assert mail_server.after() == []
    root.post(url, {"email": cast.annotator.email})
    [first] = mail_server.after()
    assert f"Mailed to {cast.annotator.email}" in root.get(f"/people/{cast.annotator.pk}/").text
    CliRunner().invoke(people.reset_password, ["annotator", "--mail"])
    [second] = mail_server.after()
    assert Client().get(link_in(first)).status_code == 404
    assert Client().post(link_in(second), {"new_password1": PASSWORD, "new_password2": PASSWORD}).status_code == 302
    assert User.objects.get(username="annotator").check_password(PASSWORD)
    assert Client().get(link_in(second)).status_code == 404


def test_she_and_a_site_admin_change_her_address_but_not_unseen(mail_server, cast, signed_in):
    own = signed_in(cast.annotator)
    root = signed_in(User.objects.create_superuser("root"))
    assert "no mail address" in refusal(send(own, "patch", "/api/account/mail/", email="nowhere"))
    send(own, "patch", "/api/account/mail/", email=ADDRESS)
    url = f"/api/people/{cast.annotator.pk}/mail/"
    assert send(root, "patch", url, email="other@hospital.example", seen={"email": ""}).status_code == 409
    send(root, "patch", url, wants_mail=False)
    assert own.get("/api/account/mail/").json() == {"email": ADDRESS, "wants_mail": False}
    assert Event.objects.get(action="changed mail address").details == {}


def test_commands_set_and_remove_an_address(home):
    def run(command, *arguments):
        return CliRunner().invoke(command, arguments, input=PASSWORD).output

    assert "no mail address" in run(people.create_user, "new", "--email", "nowhere")
    run(people.create_user, "new", "--email", ADDRESS)
    assert User.objects.get().email == ADDRESS
    run(people.change_user, "new", "--email", "")
    assert "has no mail address" in run(people.reset_password, "new", "--mail")
    assert User.objects.get().check_password(PASSWORD)
