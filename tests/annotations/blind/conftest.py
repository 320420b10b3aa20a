import uuid

import pytest
import shapely

from annotations.blind.models import Layer
from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from tests.support.helpers import class_id, work


class Team:
    """An admin and three annotators, working through the API."""

    def __init__(self, project, cast, signed_in):
        self.project, self.admin = project, signed_in(cast.admin)
        self.people = [cast.annotator, *(User.objects.create_user(name) for name in ("second", "third"))]
        for person in self.people[1:]:
            project.memberships.create(user=person, role="annotator")
        self.clients = [signed_in(person) for person in self.people]

    def post(self, action, **body):
        return self.admin.post(f"{self.url}{action}/", body, "application/json")

    def draft(self, people=3, classes=("tinea",), **settings):
        body = {"people": [each.pk for each in self.people[:people]], **settings}
        body |= {"name": "Hyphae", "classes": [class_id(self.project, name) for name in classes]}
        self.id = self.admin.post(f"/api/projects/{self.project.pk}/assignments/", body).json()["id"]
        self.url = f"/api/assignments/{self.id}/"

    def start(self, *slides, box=None, **options):
        self.draft(**options)
        self.post("slides", slides=[slide.pk for slide in slides], **({"box": box} if box else {}))
        assert self.post("open").status_code == 200

    def layer(self, person, slide):
        layer = Layer.objects.get(assigned__assignment=self.id, assigned__slide=slide, user=self.people[person])
        return f"/api/layers/{layer.pk}/"

    def draw(self, person, slide, box, name="tinea", shape_id=None, **changes):
        edit = {"base_version": 0, "kind": "outline", "class_id": class_id(self.project, name)}
        edit |= {"geometry": to_geojson(shapely.box(*box)), **changes}
        url = f"{self.layer(person, slide)}shapes/{shape_id or uuid.uuid4()}/"
        return self.clients[person].put(url, edit, "application/json")

    def outline(self, slide, *boxes_of_each):
        """Each person in turn draws her boxes of tinea and finishes."""
        for person, boxes in enumerate(boxes_of_each):
            for box in boxes:
                assert self.draw(person, slide, box).status_code == 200
            self.clients[person].put(self.layer(person, slide), {"finished": True}, "application/json")

    def close(self):
        assert self.post("close").status_code == 202
        work()

    def adopt(self, rule="majority"):
        job = self.post("adopt", rule=rule).json()["job"]
        work()
        assert self.admin.get(f"/api/jobs/{job}/").json()["state"] == "done"

    def assigned(self):
        return self.admin.get(f"{self.url}slides/").json()["results"]


@pytest.fixture
def team(project, cast, signed_in):
    return Team(project, cast, signed_in)
