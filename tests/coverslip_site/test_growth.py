"""No route asks the database more often in a larger project. New routes are found by themselves."""

from dataclasses import replace

import pytest

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.projects.models import Project
from tests.support.large.filling import fill
from tests.support.large.seed import Size
from tests.support.large.walking import Walk
from training.measurements.cache import refresh_totals
from training.measurements.measurer import Measurer
from training.predictions.models import Finding

SMALL = Size(slides=20, shapes_a_slide=3, findings_a_prediction=4, rounds=2, people=2, copies=1)
LARGER = replace(SMALL, shapes_a_slide=4, findings_a_prediction=6, rounds=3, people=3, copies=2)


def measured(names):
    """Takes chance and the clock out of the queries of measurements.

    A finding under a shape costs one query, and the page would fill its cache for as long as a second lasts.
    """
    outline = Revision.objects.get(shape=names["shapes"][""], current=True).geometry
    finding = Finding.objects.filter(prediction=names["predictions"][""], faint=False).earliest("id")
    finding.geometry = outline
    finding.x0, finding.y0, finding.x1, finding.y1 = from_geojson(outline).bounds
    finding.save()
    measurer = Measurer(Project.objects.get(pk=names["projects"][""]), None)
    for subject in measurer.subjects(measurer.slides):
        refresh_totals(measurer, subject)
    return names


@pytest.mark.long
@pytest.mark.parametrize(
    ("template", "only"), [("malaria-film", "^(?!api.schema)"), ("nail-histology", "gallery|counts|rounds|readiness")]
)
def test_query_counts_do_not_grow(home, template, only):
    small = Walk(measured(fill("small", template, SMALL)), only=only)
    larger = Walk(measured(fill("larger", template, LARGER)), only=only)
    assert (small.unreached, larger.unreached) == ([], [])
    assert len(larger.visits) > 10
    assert larger.grown_from(small) == {}
