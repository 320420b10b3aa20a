import uuid

import pytest
import shapely
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.audit.models import Event
from coverslip.slides.models import Exposure
from tests.support.filled_projects import small  # noqa: F401
from tests.support.helpers import add_slide, draw, picture, work
from tests.support.wording import PageText
from training.predictions.scheduling import request_predictions


def text_of(response):
    assert response.status_code == 200
    return " ".join(" ".join(PageText(response.content.decode()).pieces).split())


@pytest.mark.long
def test_results_wait_for_the_label_of_a_test_slide_and_count_as_seen(small, cast, signed_in):  # noqa: F811
    slides = [add_slide(small, name, picture(400, 300, [(50, 50, 150, 100)]), case="T", split="test") for name in "ab"]
    request_predictions(small, parent=None)
    work()
    client = signed_in(cast.annotator)
    addresses = [f"/cases/{slides[0].case_id}/{page}" for page in ("", "report/")]
    seen = Exposure.objects.filter(user=cast.annotator, slide__in=slides)
    for address in addresses:
        page = client.get(address)
        assert text_of(page).count("Hidden until labelled") == 2
        assert page.context["called"] is None
        assert [column.subject for column, _ in page.context["figures"].lines] == ["Tissue"]
    assert not seen.exists()

    label_slide(slide=slides[0], answer="positive", by=cast.admin)
    for address in addresses:
        seen.delete()
        page = client.get(address)
        assert {row.slide.pk: row.slide.call for row in page.context["rows"]} == {
            slides[0].pk: "positive",
            slides[1].pk: "",
        }
        assert page.context["called"] is None
        assert [exposure.slide for exposure in seen.all()] == slides[:1]

    label_slide(slide=slides[1], answer="negative", by=cast.admin)
    report = client.get(addresses[1])
    assert (report.context["label"], report.context["called"].call) == ("positive", "positive")
    figures = {column.key: values for column, values in report.context["figures"].lines}
    assert figures["count_tinea"] == ["1", "1", "0"]  # a negative label overrules the findings
    assert "those of version 1 of" in text_of(report)


def test_the_report_says_what_it_is_and_leaves_out_what_is_private(slide, cast, signed_in):
    slide.case_details.create(title="Age", value="61", private=False)
    slide.case_details.create(title="Born", value="1965-04-03", private=True)
    slide.case.notes.create(id=uuid.uuid4(), project=slide.project, author=cast.admin, body="Ask for a deeper cut")
    admin = signed_in(cast.admin)
    address = f"/cases/{slide.case_id}/"
    assert "1965-04-03" in text_of(admin.get(address))
    assert "Born" not in signed_in(cast.annotator).get(address).content.decode()
    report = text_of(admin.get(f"{address}report/"))
    for words in ("This report is not a diagnosis.", "It rests on no model.", "Age 61"):
        assert words in report
    assert "1965" not in report
    assert "deeper cut" not in report
    assert "deeper cut" in text_of(admin.get(f"{address}report/?notes=1"))
    assert Event.objects.filter(action="exported case report", kind="exported", case_id=slide.case_id).exists()


def rule(slide, by, length_px, name=""):
    geometry = to_geojson(shapely.LineString([(0, 5), (length_px, 5)]))
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, kind="distance", geometry=geometry, name=name, by=by)


def test_page_and_report_list_the_distances_with_their_authors_and_speak_of_the_case(project, cast, trainee, signed_in):
    first, second = (add_slide(project, name, picture(400, 20), case="A", mpp=4) for name in "ab")
    draw(first, cast.admin, "tinea", (1, 1, 9, 9))
    rule(first, cast.admin, 300, "Breslow <depth>")
    rule(second, cast.annotator, 20)
    rule(second, trainee, 30, "A guess")
    for page in ("", "report/"):
        text = text_of(signed_in(cast.admin).get(f"/cases/{first.case_id}/{page}"))
        assert f"Breslow <depth> 1.20 mm {first.name}" in text
        assert f"Without a name 80.0 µm {second.name}" in text
        assert f"A guess 120.0 µm {second.name} trainee" in text
        assert "Is there tinea in this case?" in text
        assert "No trained model" not in text


def test_a_case_is_closed_while_one_of_its_slides_is_judged_blind(project, cast, signed_in):
    hidden, shown = (add_slide(project, name, picture(20, 20), case="A") for name in "ab")
    hidden.embargoes.create(user=cast.admin, holder="study:1")
    client = signed_in(cast.admin)
    case_link = f"/cases/{shown.case_id}/"
    for address in (case_link, f"{case_link}report/", f"/slides/{shown.pk}/beside/{hidden.pk}/"):
        assert client.get(address).status_code == 404
    assert not client.get(f"/slides/{shown.pk}/beside/").context["page"]
    for address in (f"/slides/{shown.pk}/", f"/projects/{project.pk}/"):
        assert f'href="{case_link}"' not in client.get(address).content.decode()


def test_the_viewer_steps_through_the_case_that_it_was_opened_from(project, cast, signed_in):
    first, second = (add_slide(project, name, picture(20, 20), case="A & B") for name in "ac")
    add_slide(project, "b", picture(20, 20), case="other")
    for user in (cast.admin, cast.annotator):
        client = signed_in(user)
        query = client.get(f"/cases/{first.case_id}/").context["viewer_query"]
        context = client.get(f"/slides/{first.pk}/?{query}").context
        assert (context["total"], context["next"], context["only_sibling"]) == (2, second.pk, second.pk)


def test_queries_do_not_grow_with_slides_or_columns(project, cast, signed_in):
    client = signed_in(cast.admin)

    def count_queries_with(numbers):
        for number in numbers:
            slide = add_slide(project, f"slide {number}", picture(40, 40), case="A")
            slide.case_details.create(title=f"Column {number}", value="1", private=False)
            label_slide(slide=slide, answer="positive", by=cast.annotator)
            draw(slide, cast.annotator, "tinea", (1, 1, 9, 9))
            rule(slide, cast.annotator, 20)
        left, right = project.slides.values_list("pk", flat=True)[:2]
        case = f"/cases/{slide.case_id}/"
        counts = []
        for address in (case, f"{case}report/", f"/slides/{left}/beside/", f"/slides/{left}/beside/{right}/"):
            client.get(address)  # it measures the slides
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            counts.append(len(queries))
        return counts

    assert count_queries_with(range(2)) == count_queries_with(range(2, 4))
