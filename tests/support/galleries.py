"""The gallery's API as one person uses it, and findings to label there."""

from annotations.shapes.models import Revision
from tests.support.helpers import class_id
from training.gallery.models import GalleryObject
from training.predictions.scheduling import invalidate_object_counts

BOX = (100, 100, 130, 130)


class Gallery:
    def __init__(self, client, project):
        self.client, self.url = client, f"/api/projects/{project.pk}/gallery/"

    def groups(self, **query):
        return {each["name"]: each["keys"] for each in self.client.get(self.url, query).json()["groups"]}

    def part(self, **query):
        return self.client.get(self.url, query).json()

    def keys_by_parts(self, **query):
        part = self.part(**query)
        later = self.keys_by_parts(**query | {"after": part["next"]}) if part["next"] else []
        return [key for each in part["groups"] for key in each["keys"]] + later

    def item(self, key):
        items = self.client.post(f"{self.url}items/", {"keys": [key]}, "application/json").json()["items"]
        return items[0] if items else None

    def label(self, keys, answer, **more):
        keys = [keys] if isinstance(keys, str) else keys
        return self.client.put(f"{self.url}labels/", {"keys": keys, "answer": answer, **more}, "application/json")


def sight(slide, box=BOX, name="ring", sureness=0.8):
    x0, y0, x1, y1 = box
    geometry = {"type": "Polygon", "coordinates": [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]}
    seen = {"version": 1, "edits": 0, "shape_class_id": class_id(slide.project, name), "sureness": sureness}
    invalidate_object_counts(slide)
    return f"sighting-{GalleryObject.objects.create(slide=slide, geometry=geometry, **seen).pk}"


def classes_on(slide):
    return [each.shape_class and each.shape_class.name for each in Revision.objects.live().filter(slide=slide)]
