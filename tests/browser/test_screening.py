"""Label, train, overlay and worklist, with the real ensemble in a real worker. The images are synthetic."""

import uuid

import numpy as np
import pytest
from playwright.sync_api import expect

from coverslip_site.demo import fluorescence
from tests.browser.driving import Viewer
from tests.support.helpers import save_png
from tests.support.rig.services import eventually
from training.methods.ensemble.recipes import MOBILENET

pytestmark = [pytest.mark.browser, pytest.mark.slow]
ROUND_SECONDS, YEAST = 240, (250, 100)


def test_labels_lead_to_an_overlay_and_a_split_worklist(site, page, tmp_path):
    name, random = uuid.uuid4().hex, np.random.default_rng(1)
    project = site.api("projects/", {"name": name, "template": "fungal-screening"})["id"]
    fluorescence.write_slides(tmp_path)
    glow = fluorescence.make_background(random, 384, 288)
    fluorescence.draw_yeast(glow, np.array(YEAST, float), random)
    save_png(tmp_path / "new.png", fluorescence.photograph(glow, random))
    save_png(tmp_path / "by-key.png", fluorescence.make_field(random, positive=True))
    site.run("import-slides", name, tmp_path, "--manifest", tmp_path / "manifest.csv")
    new, by_key = (site.api(f"projects/{project}/slides/?q={stem}.png")[0]["id"] for stem in ("new", "by-key"))

    viewer = Viewer(site, page, by_key).open(190, 140)
    viewer.press(page.locator("#answers button").first.get_attribute("data-key"))
    eventually(lambda: site.api(f"slides/{by_key}/")["label"] == "positive")

    page.goto(f"/projects/{project}/rounds/")
    page.get_by_label("Quick").check()
    page.get_by_text("More options").click()
    page.get_by_label("Synthetic examples").select_option("poisson")
    page.get_by_label("Networks").fill(MOBILENET)
    page.get_by_role("button", name="Start a round").click()
    expect(page.get_by_text("Synthetic examples, by Poisson blending")).to_be_visible(timeout=ROUND_SECONDS * 1000)
    page.get_by_text("Charts and tables").click()
    expect(page.get_by_role("heading", name="Saved time at high sensitivity")).to_be_visible()

    viewer = Viewer(site, page, new).open(*YEAST)
    viewer.wait_for_overlay(1, ROUND_SECONDS)
    eventually(lambda: page.locator(".overlay-pixels canvas").count())
    painted = "canvas => canvas.getContext('2d').getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data[3]"
    eventually(lambda: page.locator(".overlay-pixels canvas").evaluate(painted))

    eventually(lambda: len(site.api(f"projects/{project}/worklist/")) == 13, ROUND_SECONDS)
    eventually(lambda: site.api(f"projects/{project}/screening/")["support"]["positives"] >= 5, ROUND_SECONDS)
    page.goto(f"/projects/{project}/worklist/")
    expect(page.locator("#support")).to_contain_text("No slide can be skipped yet")
    expect(page.get_by_role("link", name="Likely negative 0")).to_be_visible()
    page.get_by_role("link", name="How much could be skipped?").click()
    page.get_by_label("Positive slides to find").fill("50")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("are likely negative")).to_be_visible()
    page.goto(f"/projects/{project}/worklist/")
    expect(page.get_by_label("new.png")).to_contain_text("Positive")
    page.get_by_role("link", name="Likely negative").click()
    page.wait_for_url("**/?pile=aside")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("2")
    expect(page.locator(".work.labelled [aria-pressed=true]")).to_have_text("Confirm negative")
