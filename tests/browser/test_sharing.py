"""An admin hides the names from her annotator, and shares the slides."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser.test_notes import page_of  # noqa: F401
from tests.support.helpers import annotated_slide, work

pytestmark = [pytest.mark.browser, pytest.mark.long, pytest.mark.usefixtures("database_beside_playwright", "home")]


def test_names_are_hidden_from_the_annotator_and_from_the_export(project, cast, page_of):  # noqa: F811
    slide = annotated_slide(project, cast.annotator, "Roth_Anna_PAS", "train", case="Anna Roth", lab="Northern lab")
    slide.case_details.create(title="Age", value="61", private=False)
    slide.case_details.create(title="Site", value="toe", private=False)
    admin = page_of(cast.admin)
    admin.goto(f"/projects/{project.pk}/settings/")
    admin.get_by_label("Annotators and trainees see").select_option("false")
    with admin.expect_response(lambda response: response.request.method == "PATCH"):
        admin.get_by_role("button", name="Save", exact=True).click()

    annotator = page_of(cast.annotator)
    annotator.goto(f"/slides/{slide.pk}/")
    expect(annotator.get_by_role("heading", level=1)).to_have_text(slide.pseudonym)
    assert "Roth" not in annotator.content()

    admin.goto(f"/projects/{project.pk}/files/")
    admin.get_by_role("link", name="Share under pseudonyms").click()
    admin.get_by_label("Age 61").check()
    admin.get_by_role("button", name="Export under pseudonyms").click()
    admin.wait_for_url("**/jobs/*/")
    work()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download").click()
    with zipfile.ZipFile(download.value.path()) as shared:
        header, row = shared.read("manifest.csv").decode().splitlines()
    assert header.endswith(",scanner,Age")
    assert row.startswith(f"{slide.pseudonym}.tif,{slide.case.pseudonym},")
