"""The gallery's API as one person uses it, and findings to label there."""

from annotations.shapes.models import Revision
from tests.support.helpers import class_id
from training.gallery.models import GalleryObject
from training.predictions.scheduling import invalidate_object_counts

BOX = (100, 100, 130, 130)


class Gallery:
    def __init__(self, client, project, of="labelling"):
        self.client, self.url, self.of = client, f"/api/projects/{project.pk}/gallery/", of

    def groups(self, **query):
        return {each["name"]: each["keys"] for each in self.part(**query)["groups"]}

    def part(self, **query):
        return self.client.get(self.url, {"of": self.of} | query).json()

    def keys_by_parts(self, **query):
        part = self.part(**query)
        later = self.keys_by_parts(**query | {"after": part["next"]}) if part["next"] else []
        return [key for each in part["groups"] for key in each["keys"]] + later

    def item(self, key):
        items = self.items([key])
        return items[0] if items else None

    def items(self, keys):
        return self.client.post(f"{self.url}items/?of={self.of}", {"keys": keys}, "application/json").json()["items"]

    def label(self, keys, answer, **more):
        keys = [keys] if isinstance(keys, str) else keys
        body = {"keys": keys, "answer": answer, **more}
        return self.client.put(f"{self.url}labels/?of={self.of}", body, "application/json")


def sight(slide, box=BOX, name="ring", sureness=0.8):
    x0, y0, x1, y1 = box
    geometry = {"type": "Polygon", "coordinates": [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]}
    seen = {"version": 1, "edits": 0, "shape_class_id": class_id(slide.project, name), "sureness": sureness}
    invalidate_object_counts(slide)
    return f"sighting-{GalleryObject.objects.create(slide=slide, geometry=geometry, **seen).pk}"


def classes_on(slide):
    return [each.shape_class and each.shape_class.name for each in Revision.objects.live().filter(slide=slide)]
