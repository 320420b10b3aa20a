import pytest
from playwright.sync_api import expect

from coverslip.tables.writer import save_table
from tests.support.helpers import picture, save_png

pytestmark = pytest.mark.browser


def test_an_admin_sees_the_proposed_test_cases_reserves_them_and_takes_one_out(site, page, project_id, tmp_path):
    rows = [[f"{number}.png", f"case {number}", ("positive", "negative")[number % 2]] for number in range(20)]
    for name, *_ in rows:
        save_png(tmp_path / name, picture(64, 64))
    save_table(tmp_path / "manifest.csv", ["file", "case", "label"], rows)
    site.run(
        "import-slides", site.api(f"projects/{project_id}/")["name"], tmp_path, "--manifest", tmp_path / "manifest.csv"
    )

    page.goto(f"/projects/{project_id}/studies/")
    page.get_by_role("link", name="See and reserve the 4 proposed cases").click()
    expect(page.get_by_text("Proposed as test")).to_have_count(4)
    page.get_by_role("button", name="Reserve them now").click()
    expect(page.get_by_role("link", name="4 test cases")).to_be_visible()

    reserved = next(case for case in site.api(f"projects/{project_id}/cases/") if case["split"] == "test")
    page.locator("table").get_by_label(reserved["name"], exact=True).check()
    page.get_by_label("Put the ticked cases in").select_option("")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("link", name="3 test cases")).to_be_visible()
    expect(page.get_by_text("Proposed as test")).to_have_count(0)

    page.get_by_label("Let rounds reserve a fifth").check()
    expect(page.get_by_text("Proposed as test")).to_have_count(1)
