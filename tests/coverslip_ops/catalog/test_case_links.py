import html
import re

from tests.support.helpers import add_slide, picture

CASES = ("1", "11", "none", "A & B")


def test_a_cases_link_lists_its_own_slides_alone(project, cast, signed_in):
    slides = [add_slide(project, f"scan-1-{n}", picture(30, 30), case=case) for n, case in enumerate(CASES)]
    client = signed_in(cast.annotator)
    page = client.get(f"/projects/{project.pk}/counts/").content.decode()
    for case, slide in zip(CASES, slides, strict=True):
        link = re.search(f'href="([^"]*)">{html.escape(case)}</a>', page)[1]
        listing = client.get(link)
        assert list(listing.context["page"]) == [slide]
        assert f"Only case {html.escape(case)}" in listing.content.decode()
        query = link.partition("?")[2]
        assert client.get(f"/slides/{slide.pk}/?{query}").context["next"] is None
        assert client.get(f"/api/projects/{project.pk}/slides/?{query}").json()["count"] == 1
