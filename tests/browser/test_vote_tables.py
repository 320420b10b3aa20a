import zipfile

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_admin_uploads_votes_and_opens_the_report_offline(page, project_id, tmp_path):
    def upload(text):
        (tmp_path / "votes.csv").write_text(text)
        page.goto(f"/projects/{project_id}/files/")
        page.get_by_role("link", name="Analyse a table of votes").click()
        page.locator("[name=votes]").set_input_files(tmp_path / "votes.csv")
        page.get_by_role("button", name="Make the report").click()

    upload("case;reader;answer\n1;a;yes\n1;a;no\n")
    expect(page.locator(".notice.bad")).to_contain_text("line 3: a duplicate")
    upload("case;a;b\n1;yes;yes\n2;no;no\n3;yes;no\n4;no;no\n")
    expect(page.locator("#job")).to_contain_text("the same answer to a case 75% of the time")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    page.goto(f"file://{zipfile.ZipFile(download.value.path()).extract('report.html', tmp_path)}")
    expect(page.get_by_role("img", name="Agreement of each pair")).to_contain_text("0.50")
    with page.expect_download() as figure:
        page.get_by_role("link", name="Download as SVG: Every vote").click()
    assert figure.value.path().read_text().startswith("<svg")
