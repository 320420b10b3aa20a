"""Works the viewer with mouse and keyboard, in the slide's own coordinates."""

import io

import numpy as np
import shapely.geometry
from django.conf import settings
from PIL import Image
from playwright.sync_api import expect

from tests.support.installation import PASSWORD


def sign_in(page, user):
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "sign-in" not in url)


def session_cookies(client, live_server):
    session = client.cookies.get(settings.SESSION_COOKIE_NAME)
    return [{"name": session.key, "value": session.value, "url": live_server.url}] if session else []


def open_tab(page, *names):
    """A group of a project's pages and then, if it is not the first, one of them."""
    for name in names:
        page.locator("nav.tabs").get_by_role("link", name=name, exact=True).click()


def wait_for_pictures(page):
    """A tile of a grid takes no answer before its picture is there."""
    expect(page.locator("#grid .tile").first).to_be_visible()
    expect(page.locator("#grid .tile[aria-busy=true]")).to_have_count(0)


class Viewer:
    def __init__(self, site, page, slide_id):
        self.site, self.page, self.slide_id = site, page, slide_id
        self.expect_orientation(0, False)

    def open(self, x, y, scale=1, turn=0, flip=False):
        self.centre, self.scale = np.array([x, y]), scale
        self.expect_orientation(turn, flip)
        orientation = f"&turn={turn}&flip={int(flip)}" if turn or flip else ""
        self.page.goto(f"/slides/{self.slide_id}/#x={x}&y={y}&scale={scale}{orientation}")
        expect(self.page.locator("#save-state")).not_to_have_text("Loading")
        self.page.wait_for_selector(".slide-pixels canvas")
        self.box = self.page.locator("#map").bounding_box()
        return self

    def expect_orientation(self, turn, flip):
        """From now on the slide is taken to be flipped, and then turned clockwise by so many degrees."""
        cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
        self.to_screen = np.array([[cos, -sin], [sin, cos]]) @ np.diag([-1 if flip else 1, 1])

    def on_screen(self, point):
        middle = np.array([self.box["x"] + self.box["width"] / 2, self.box["y"] + self.box["height"] / 2])
        return (middle + self.to_screen @ (np.array(point) - self.centre) / self.scale).tolist()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*self.on_screen(point))

    def drag(self, *points, holding=None):
        if holding:
            self.page.keyboard.down(holding)
        self.page.mouse.move(*self.on_screen(points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.on_screen(point), steps=4)
        self.page.mouse.up()
        if holding:
            self.page.keyboard.up(holding)

    def outline(self, x0, y0, x1, y1):
        self.press("p")
        self.click((x0, y0), (x1, y0), (x1, y1), (x0, y1))
        self.press("Enter")

    def expect_state(self, text):
        expect(self.page.locator("#save-state")).to_contain_text(text)

    def saved_shapes(self):
        """What the server has, once the page says that all is saved."""
        self.expect_state("Saved")
        shapes = self.site.api(f"slides/{self.slide_id}/shapes/")
        return [shape | {"geometry": shapely.geometry.shape(shape["geometry"])} for shape in shapes]

    def saved_bounds(self):
        return sorted(tuple(round(edge) for edge in shape["geometry"].bounds) for shape in self.saved_shapes())

    def wait_for_overlay(self, version, seconds=30):
        expect(self.page.locator("#overlay-controls")).to_have_attribute(
            "data-version", str(version), timeout=seconds * 1000
        )

    def look(self, radius):
        """The screen around the middle of the view, with the slide coordinates of each screen pixel."""
        left, top = (round(edge - radius) for edge in self.on_screen(self.centre))
        clip = {"x": left, "y": top, "width": 2 * radius, "height": 2 * radius}
        pixels = np.asarray(Image.open(io.BytesIO(self.page.screenshot(clip=clip))).convert("RGB"), float)
        on_screen = np.stack(np.meshgrid(left + 0.5 + np.arange(2 * radius), top + 0.5 + np.arange(2 * radius)), -1)
        return pixels, self.centre + (on_screen - self.on_screen(self.centre)) @ self.to_screen * self.scale
