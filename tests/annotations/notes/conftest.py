import uuid

import pytest

from coverslip.accounts.models import User
from tests.support.studies import send


class Person:
    """What somebody does with notes, through the API."""

    def __init__(self, client, user):
        self.client = client
        self.user = user

    def put(self, url, **body):
        return send(self.client, "put", url, **body)

    def write(self, subject, text, **fields):
        """The stored thread, with the warnings."""
        url = f"/api/{subject._meta.model_name}s/{subject.pk}/notes/{uuid.uuid4()}/"
        return self._thread(self.put(url, text=text, **fields))

    def reply(self, thread, text):
        return self._thread(self.put(f"/api/notes/{thread['id']}/replies/{uuid.uuid4()}/", text=text))

    def resolve(self, thread, resolved=True):
        return self._thread(self.put(f"/api/notes/{thread['id']}/resolved/", resolved=resolved))

    def delete(self, note):
        return self.client.delete(f"/api/notes/{note['id']}/")

    def read(self, subject):
        return self.client.get(f"/api/{subject._meta.model_name}s/{subject.pk}/notes/").json()["results"]

    def texts(self, subject):
        return [thread["text"] for thread in self.read(subject)]

    def told(self):
        return list(self.user.notifications.order_by("id").values_list("kind", "count"))

    @staticmethod
    def _thread(answer):
        assert answer.status_code == 200, answer.text
        return answer.json()["thread"] | {"warnings": answer.json()["warnings"]}


@pytest.fixture
def lead(cast, signed_in):
    return Person(signed_in(cast.admin), cast.admin)


@pytest.fixture
def annotator(cast, signed_in):
    User.objects.filter(pk=cast.annotator.pk).update(first_name="Zweite", last_name="Ärztin")
    cast.annotator.refresh_from_db()
    return Person(signed_in(cast.annotator), cast.annotator)


@pytest.fixture
def resident(trainee, signed_in):
    return Person(signed_in(trainee), trainee)
