import math

import pytest

from coverslip.slides.detail_filters import numeric_span
from tests.support.helpers import add_slide, picture

COLUMNS = {
    "A": {"Age": "9", "Site": "Toe"},
    "B": {"Age": "40,5", "Site": "big toe"},
    "C": {"age": "61", "Site": "toe"},
    "D": {"Age": ">89"},
    "E": {"Age": "unknown", "Site": "thumb"},
}


@pytest.fixture
def slides(project):
    """Case C has a second slide, whose row gave nothing."""
    made = {}
    for case, cells in COLUMNS.items():
        made[case] = add_slide(project, case, picture(20, 20), case=case)
        for title, value in cells.items():
            made[case].case_details.create(title=title, value=value, private=False)
    made["A"].case_details.create(title="Born", value="2018-03-04", private=True)
    add_slide(project, "C2", picture(20, 20), case="C")
    return made


def found(client, project, query):
    """The cases that both lists find, on their pages and in the API."""
    root = f"/projects/{project.pk}"
    on_page = [row[0].pk for row in client.get(f"{root}/cases/?{query}").context["rows"]]
    slides = client.get(f"{root}/?{query}").context["page"]
    assert {slide.pk for slide in slides} == set(project.slides.filter(case__in=on_page).values_list("pk", flat=True))
    assert [case["id"] for case in client.get(f"/api{root}/cases/?{query}").json()["results"]] == on_page
    assert client.get(f"/api{root}/slides/?{query}").json()["count"] == len(slides)
    return "".join(project.cases.filter(pk__in=on_page).values_list("name", flat=True))


def test_columns_filter_cases_and_slides_alike(project, cast, slides, signed_in):
    client = signed_in(cast.annotator)
    expected = {
        "is.Site=toe": "AC",
        "has.site=TOE": "ABC",
        "is.Site=(empty)": "D",
        "min.Age=10": "BCD",
        "min.Age=9&max.Age=40.5": "AB",
        "min.Age=60&max.Age=95": "C",
        "min.Age=10&is.Site=toe&max.Age=": "C",
        "is.Age=unknown": "E",
        "is.Site=toe&split=test": "",
    }
    assert {query: found(client, project, query) for query in expected} == expected


def test_a_private_column_filters_for_admins_alone(project, cast, slides, signed_in):
    admin, annotator = signed_in(cast.admin), signed_in(cast.annotator)
    assert found(admin, project, "has.Born=2018") == "A"
    for tab in ("", "cases/"):
        address = f"/projects/{project.pk}/{tab}"
        assert annotator.get(address).context["unused_columns"] == ["Age", "Site"]
        assert "2018-03-04" not in annotator.get(f"{address}?column=Born").content.decode()
        assert not annotator.get(f"{address}?has.Born=2018").context["page"].paginator.count
    assert annotator.get(f"/projects/{project.pk}/cases/?is.Born=(empty)").context["page"].paginator.count == 5
    assert annotator.get(f"/api/projects/{project.pk}/slides/?has.Born=2018").status_code == 400


def test_a_hidden_case_gives_no_value_away(project, cast, slides, signed_in):
    slides["E"].embargoes.create(user=cast.admin, holder="study:1")
    page = signed_in(cast.admin).get(f"/projects/{project.pk}/cases/?column=Site")
    assert page.context["detail_fields"][0].choices == ["big toe", "Toe"]
    assert page.context["unused_columns"] == ["Age"]


def test_a_mostly_numeric_column_gets_a_range_and_counts_the_rest(project, cast, slides, signed_in):
    page = signed_in(cast.annotator).get(f"/projects/{project.pk}/?min.Age=10&column=Site")
    age, site = page.context["detail_fields"]
    assert (age.is_numeric, site.is_numeric) == (True, False)
    assert age.query_without == ""
    assert "Left out: 1 value that is no number." in page.content.decode()


def test_the_viewer_steps_through_the_filtered_list(project, cast, slides, signed_in):
    context = signed_in(cast.annotator).get(f"/slides/{slides['A'].pk}/?is.Site=toe&other=1").context
    assert (context["next"], context["query"]) == (slides["C"].pk, "is.Site=toe")


@pytest.mark.parametrize(
    ("query", "cause"), [("min.Agee=1", "no column 'Agee'"), ("max.Age=old", "'old' is no number")]
)
def test_the_api_names_a_mistyped_filter(project, cast, slides, signed_in, query, cause):
    answer = signed_in(cast.admin).get(f"/api/projects/{project.pk}/cases/?{query}")
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]


def test_numbers_are_read_as_people_type_them():
    spans = {"61": (61, 61), "-1.5": (-1.5, -1.5), "0,125": (0.125, 0.125), "40 – 49": (40, 49), "30%": (30, 30)}
    spans |= {"≥90": (90, math.inf), "<1": (-math.inf, 1)}
    spans |= dict.fromkeys(["1,200", "6 months", "2018-03", "1.2.2018", "nan", ""])
    assert {text: numeric_span(text) for text in spans} == spans
