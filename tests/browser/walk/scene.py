"""The walk's synthetic project: slides with open findings, and nothing that anybody has said yet."""

import re
from typing import NamedTuple

from annotations.labels.models import Label
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Role
from tests.support.large.seed import Seed, Size
from training.gallery.models import GalleryObject
from training.predictions.models import Finding
from training.review.models import ReviewItem

SIZE = Size(slides=6, shapes_a_slide=2, findings_a_prediction=8, rounds=2, people=1, copies=1)


class Place(NamedTuple):
    """Where a finding lies: its slide, and the first vertex of its outline that is furthest to the right."""

    slide: int
    x: int
    y: int


def place_of(slide_id, vertices):
    x, y = max(vertices)
    return Place(slide_id, int(x), int(y))


def place_of_geometry(slide_id, geometry):
    return place_of(slide_id, from_geojson(geometry).exterior.coords)


def place_of_path(slide_id, path):
    """From an outline as a page draws it in SVG."""
    return place_of(slide_id, [(float(x), float(y)) for x, y in re.findall(r"([\d.]+),([\d.]+)", path)])


class Scene:
    """It is read once, before the walk, to tell which finding a card is about."""

    def __init__(self):
        self.project = create_project(name="Synthetic films", template="malaria-film", by=None)
        self.people = [self._add_member(name) for name in ("first", "second")]
        Seed(self.project, SIZE, self.people).make()
        self._clear_answers()
        self.slide_names = dict(self.project.slides.order_by("id").values_list("pk", "name"))
        self.places_by_score = {}
        for slide_id in self.slide_names:
            self._spread_scores(slide_id)
        self.places_by_spot = {}
        for item in ReviewItem.objects.all():
            self.places_by_spot[item.pk] = place_of_geometry(item.slide_id, item.geometry)

    def _add_member(self, name):
        user = User.objects.create(username=name)
        self.project.memberships.create(user=user, role=Role.ANNOTATOR)
        return user

    def _clear_answers(self):
        Label.objects.all().delete()
        GalleryObject.objects.exclude(shape=None).delete()
        Revision.objects.update(deleted=True)
        self.project.slides.update(label="")

    def _spread_scores(self, slide_id):
        """Each finding of a slide gets a score of its own, above the viewer's threshold."""
        findings = Finding.objects.filter(prediction__slide=slide_id, prediction__version__number=SIZE.rounds)
        for index, finding in enumerate(findings.order_by("id")):
            percent = 95 - 5 * index
            findings.filter(pk=finding.pk).update(score=percent / 100)
            self.places_by_score[slide_id, percent] = place_of_geometry(slide_id, finding.geometry)
