"""Every page on a phone. The pages come from the walk of all routes, so a new one is included."""

import pytest
from playwright.sync_api import expect

from coverslip.accounts.models import User
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Slide
from tests.browser.driving import session_cookies
from tests.browser.test_accessibility import visits  # noqa: F401
from tests.coverslip_site.test_routes import address  # noqa: F401

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("database_beside_playwright")]
WIDTH = 390
PHONE = {"viewport": {"width": WIDTH, "height": 844}, "has_touch": True}
LONG_NAME = "H2027-004711_nail_clipping_left_hallux_PAS"
# Also what a parent cuts off, unless that parent scrolls.
STICKING_OUT = """() => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  const scrolls = (part) => part && (getComputedStyle(part).overflowX === "auto" || scrolls(part.parentElement));
  const parts = [...document.querySelectorAll("body *:not(#map *, .unseen, svg *)")];
  const sticksOut = (part) => part.getBoundingClientRect().right > innerWidth + 1 && !scrolls(part.parentElement);
  const outside = parts.filter(sticksOut);
  const spills = (part) => part.scrollWidth > part.clientWidth + 1;
  outside.push(...[...document.querySelectorAll(".cards > .card")].filter(spills));
  const found = outside.slice(0, 3).map((part) => part.outerHTML.slice(0, 90));
  return document.documentElement.scrollWidth > innerWidth ? ["the page", ...found] : found;
}"""
SCROLLING_TABLES = "[...document.querySelectorAll('table')].some((table) => table.scrollWidth > table.clientWidth + 1)"


def expect_a_whole_picture(page):
    page.wait_for_selector(".tile img", state="attached")
    page.locator(".thumbnail-grid").evaluate("grid => grid.scrollIntoView()")
    expect(page.locator(".tile").first).to_be_in_viewport(ratio=0.99)


def test_every_page_fits_a_phone(browser, live_server, visits, signed_in, project):  # noqa: F811
    for model in (Slide, Case, Project):
        for row in model.objects.all():
            model.objects.filter(pk=row.pk).update(name=f"{LONG_NAME}-{row.pk}")
    User.objects.update(first_name="A Colleague With A Long Name")
    lists = ("/people/", *(f"/projects/{project.pk}/{tab}" for tab in ("", "cases/", "members/", "studies/", "jobs/")))
    found = []
    arrows = 0
    with browser.new_context(base_url=live_server.url, **PHONE) as context:
        page = context.new_page()
        for user, path in visits:
            context.clear_cookies()
            if user:
                context.add_cookies(session_cookies(signed_in(user), live_server))
            page.goto(path)
            found += [f"{path}: {part}" for part in page.evaluate(STICKING_OUT)]
            if path in lists and page.evaluate(SCROLLING_TABLES):
                found.append(f"{path}: its list scrolls sideways")
            if path.endswith("/gallery/"):
                expect_a_whole_picture(page)
            if page.locator(".reading").count():
                expect(page.get_by_label("Next case")).to_be_in_viewport(ratio=1)
                arrows += 1
    assert not found, "\n".join(found)
    assert len(visits) > 45
    assert arrows
