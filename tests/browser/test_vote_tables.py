import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.vote_tables import panel, table_text

pytestmark = pytest.mark.browser


def test_an_admin_confirms_her_table_mends_a_failure_and_opens_the_report_here_and_offline(page, project_id, tmp_path):
    _, readers = panel()
    columns = readers | {"r3": ["unsure", *readers["r3"][1:]], "Panel": (sum(readers.values()) > 1).astype(int)}
    (tmp_path / "trial.csv").write_text(table_text(columns))
    page.goto(f"/projects/{project_id}/files/")
    page.get_by_role("link", name="Analyse a table of votes").click()
    page.locator("[name=votes]").set_input_files(tmp_path / "trial.csv")
    page.get_by_role("button", name="Read the table").click()

    expect(page.get_by_role("row", name="Panel")).to_contain_text("gives the majority of the others")
    page.get_by_role("button", name="Make the report").click()
    expect(page.get_by_label("What Panel is")).to_be_focused()
    page.get_by_label("What Panel is").select_option(label="Leave it out")
    page.get_by_label("What unsure is").select_option(label="Not classifiable")
    page.get_by_label("Readers who taught the model").fill("r7")
    page.get_by_role("button", name="Make the report").click()

    expect(page.get_by_role("alert")).to_contain_text("no reader 'r7'")
    expect(page.get_by_label("What Panel is")).to_have_value("Panel=ignore")
    size = page.viewport_size
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 375
    page.set_viewport_size(size)
    page.get_by_label("Readers who taught the model").fill("r1")
    page.get_by_role("button", name="Make the report").click()
    expect(page.locator("main")).to_contain_text("Taken as 3 readers: r1, r2, r3.")

    page.goto(f"/projects/{project_id}/studies/")
    page.get_by_role("link", name="trial").click()
    expect(page.get_by_role("img", name="Agreement of each pair")).to_be_visible()
    with page.expect_download() as figure:
        page.get_by_role("link", name="Download as SVG: Every vote").click()
    assert figure.value.path().read_text().startswith("<svg")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    page.goto(f"file://{zipfile.ZipFile(download.value.path()).extract('report.html', tmp_path)}")
    expect(page.locator("main")).to_contain_text("Left out: Panel.")
    with page.expect_download() as figure:
        page.get_by_role("link", name="Download as SVG: Every vote").click()
    assert figure.value.path().read_text().startswith("<svg")
