import pytest
import shapely
import shapely.geometry

from annotations.shapes.geometry import to_geojson
from annotations.traces.models import Trace
from coverslip_ops.erasure.eraser import erase


def look(client, slide, box, power=40):
    body = {"power": power, "area": to_geojson(shapely.box(*box))}
    return client.post(f"/api/slides/{slide.pk}/trace/", body, "application/json")


def seen(client, slide):
    parts = client.get(f"/api/slides/{slide.pk}/trace/").json()["seen"]
    return {part["power"]: shapely.geometry.shape(part["area"]).area for part in parts}


def test_views_join_for_each_power_within_the_slide_and_a_repeat_adds_nothing(slide, cast, signed_in):
    client = signed_in(cast.annotator)
    for box in ((0, 0, 100, 100), (50, 0, 150, 100), (50, 0, 150, 100)):
        assert look(client, slide, box).status_code == 204
    look(client, slide, (-500, -500, 900, 900), power=4)
    assert seen(client, slide) == {4: 400 * 300, 40: 150 * 100}


def test_not_even_an_admin_reads_or_clears_anothers_trace(slide, cast, signed_in):
    annotator, admin = signed_in(cast.annotator), signed_in(cast.admin)
    look(annotator, slide, (0, 0, 10, 10))
    assert seen(admin, slide) == {}
    admin.delete(f"/api/slides/{slide.pk}/trace/")
    assert seen(annotator, slide) == {40: 100}
    annotator.delete(f"/api/slides/{slide.pk}/trace/")
    assert seen(annotator, slide) == {}


@pytest.mark.parametrize(
    ("box", "power", "cause"), [((0, 0, 9, 9), 7, "not a valid choice"), ((900, 0, 950, 9), 40, "outside the slide")]
)
def test_a_bad_view_is_refused_with_its_cause(slide, cast, signed_in, box, power, cause):
    answer = look(signed_in(cast.annotator), slide, box, power)
    assert (answer.status_code, cause in answer.text, Trace.objects.count()) == (400, True, 0)


def test_it_goes_with_an_erasure(slide, cast, signed_in):
    assert look(signed_in(cast.annotator), slide, (0, 0, 10, 10)).status_code == 204
    erase(subject=slide.case, by=cast.admin)
    assert not Trace.objects.exists()
