import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotations.labels.answers import label_slide
from coverslip.audit.models import Event
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work


@pytest.fixture
def slides(project, cast):
    made = [
        annotated_slide(project, cast.annotator, "a", dark=[(0, 0, 50, 50)], lab="North"),
        add_slide(project, "B", picture(400, 300, [(0, 0, 150, 150)])),
        add_slide(project, "c", picture(400, 300), split="test"),
        add_slide(project, "d", picture(400, 300)),
    ]
    draw(made[1], cast.annotator, "serum", (0, 0, 9, 9))
    label_slide(slide=made[3], answer="negative", by=cast.annotator)
    train(project)
    work()
    return made


def test_the_project_page_filters_and_sorts(project, slides, cast, signed_in):
    expected = {
        "": "aBcd",
        "sort=-score": "Badc",
        "sort=nonsense&page=99": "aBcd",
        "call=positive": "aB",
        "call=none": "c",
        "label=negative": "d",
        "state=annotated": "B",
        "state=new&sort=-name": "dc",
        "split=test": "c",
        "q=north": "a",
        "q=%25": "",
    }
    client = signed_in(cast.annotator)
    pages = {query: client.get(f"/projects/{project.pk}/?{query}").text for query in expected}
    assert {query: "".join(re.findall(r">(\w)\.png<", page)) for query, page in pages.items()} == expected


def test_next_and_previous_follow_the_list_even_when_the_slide_has_left_it(slides, cast, signed_in):
    context = signed_in(cast.annotator).get(f"/slides/{slides[2].pk}/?call=positive&sort=-name").context
    assert (context["previous"], context["next"], context["total"]) == (None, slides[1].pk, 3)
    assert Event.objects.filter(action="viewed slide", actor=cast.annotator, subject_id=slides[2].pk).exists()


def test_a_slide_that_cannot_be_shown_leads_on_to_the_next(slides, cast, signed_in):
    slides[2].path.unlink()
    page = signed_in(cast.annotator).get(f"/slides/{slides[2].pk}/?sort=-name").text
    assert "cannot be shown" in page
    assert f'href="/slides/{slides[1].pk}/?sort=-name">Next slide' in page


@pytest.mark.parametrize(
    "page", ["/projects/{}/", "/projects/{}/cases/", "/projects/{}/rounds/", "/api/projects/{}/slides/"]
)
def test_more_slides_cost_no_more_queries(project, slides, cast, signed_in, page):
    def queries():
        client = signed_in(cast.admin)
        with CaptureQueriesContext(connection) as made:
            assert client.get(page.format(project.pk)).status_code == 200
        return len(made)

    queries()  # the first look also notes which calls she has seen
    before = queries()
    for number in range(5):
        label_slide(slide=add_slide(project, f"more{number}", picture(60, 60)), answer="negative", by=cast.admin)
    assert queries() == before
