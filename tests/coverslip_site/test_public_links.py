"""Links that an admin makes at the server itself must work for people elsewhere."""

import re
from urllib.parse import urlsplit

import pytest
from django.test import Client

from coverslip.accounts.models import User
from tests.support.studies import labelled_slides, opened

HOST = "slides.example.org"
PASSWORD = "a long way from the lab"


@pytest.fixture
def at_the_server(cast, signed_in, settings):
    settings.PUBLIC_URL = f"https://{HOST}"
    settings.ALLOWED_HOSTS = ["localhost", HOST]
    cast.admin.is_superuser = True
    cast.admin.save()
    client = signed_in(cast.admin)
    client.defaults["HTTP_HOST"] = "localhost:8000"
    return client


def submit_from_elsewhere(link, **fields):
    """Open the link and send its form, as a browser would. Returns the page that follows."""
    address = urlsplit(link)
    assert (address.scheme, address.netloc) == ("https", HOST)
    client = Client(enforce_csrf_checks=True, headers={"host": HOST, "origin": f"https://{HOST}"})
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(address.path, secure=True).text)[1]
    response = client.post(address.path, {"csrfmiddlewaretoken": token, **fields}, secure=True)
    assert response.status_code == 302
    return client.get(response.url, secure=True)


def test_a_readers_link(project, at_the_server):
    study = opened(project, labelled_slides(project, "p"))
    link = at_the_server.post(f"/api/study-readers/{study.readers.first().pk}/link/").json()["link"]
    assert "Start reading" in submit_from_elsewhere(link).text
    assert "this computer" not in at_the_server.get(f"/studies/{study.pk}/").text


def test_an_invitation(project, at_the_server):
    link = at_the_server.post(f"/api/projects/{project.pk}/invitations/", {"role": "annotator"}).json()["link"]
    submit_from_elsewhere(link, full_name="New", username="new", password=PASSWORD, again=PASSWORD)
    assert project.memberships.get(user__username="new").role == "annotator"
    assert "this computer" not in at_the_server.get(f"/projects/{project.pk}/members/").text


def test_a_reset_link(cast, at_the_server):
    link = at_the_server.post(f"/api/people/{cast.annotator.pk}/reset-link/").json()["link"]
    submit_from_elsewhere(link, new_password1=PASSWORD, new_password2=PASSWORD)
    assert User.objects.get(pk=cast.annotator.pk).check_password(PASSWORD)
