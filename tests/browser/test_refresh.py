"""Parts of a page that renew themselves while work runs."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from coverslip_site.demo import fluorescence
from tests.support.rig.services import eventually

pytestmark = pytest.mark.browser
PART = '<div id="rounds" class="stack" data-fresh'
FORM = re.compile(r'<form class="card stack".*?</form>', re.DOTALL)


def test_a_refresh_keeps_what_is_ticked_typed_and_opened(site, page, tmp_path):
    name = uuid.uuid4().hex
    project = site.api("projects/", {"name": name, "template": "fungal-screening"})["id"]
    fluorescence.write_slides(tmp_path)
    site.run("import-slides", name, tmp_path, "--manifest", tmp_path / "manifest.csv")
    path = f"/projects/{project}/rounds/"
    eventually(lambda: "Start a round" in page.request.get(path).text())
    notices = []

    def keep_busy_and_add_notices(route):
        """Without ids, a new paragraph above the form is matched with the one below it, and the form is rebuilt."""
        html = route.fetch().text().replace(PART, f"{PART} data-busy")
        above = "".join(notices)
        html = FORM.sub(lambda form: f"{above}{form[0]}<p>Below the form.</p>", html, count=1)
        route.fulfill(body=html, content_type="text/html")

    page.route(f"**{path}", keep_busy_and_add_notices)
    page.goto(path)
    page.locator("[name=preset][value=quick]").check()
    page.get_by_text("More options").click()
    option = page.locator("details input[name^=options]").first
    option.fill("typed")
    option.blur()  # idiomorph spares the focused element in any case
    notices.append("<p>A new notice.</p>")
    expect(page.get_by_text("A new notice.")).to_be_visible()
    expect(page.locator("[name=preset][value=quick]")).to_be_checked()
    expect(option).to_be_visible()
    expect(option).to_have_value("typed")
    page.unroute_all(behavior="wait")
