"""Clicks every control of a page more than once, and those that it uncovers, and counts the writes."""

import re
import sqlite3
import time
from pathlib import Path
from urllib.parse import urlsplit

from django.db import connection
from playwright.sync_api import TimeoutError

QUIET_SECONDS = 0.06
# These tell where she is looking, or fetch things for her. They store nothing that she has said.
NO_WRITE = re.compile(r"/(live|trace|similar|spots/take|gallery/items)/$|/slides/\d+/(predictions|measurements)/$")
PICTURE = re.compile(r"/tiles/|/overlay/|\.(jpg|png)\b")


class DoubleClicker:
    """After a write it goes back to the same database and an empty browser, so that no control takes another away."""

    def __init__(self, context, origin):
        context.add_init_script(path=Path(__file__).with_name("controls.js"))
        self.context, self.origin = context, origin
        self.page = context.new_page()
        self.devtools = context.new_cdp_session(self.page)
        self.database = sqlite3.connect(":memory:")
        connection.connection.backup(self.database)
        self.tried, self.writers, self.faults = set(), set(), []
        self.latest_ways = {}
        self.writes, self.pending, self.last_traffic = [], set(), 0
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.on("request", self.note_request)
        self.page.on("requestfinished", self.note_end)
        self.page.on("requestfailed", self.note_end)

    def note_request(self, request):
        if request.method not in ("GET", "HEAD") and not NO_WRITE.search(request.url):
            self.writes.append(f"{request.method} {request.url.removeprefix(self.origin)}")
        if request.is_navigation_request():
            self.pending.clear()
        if not PICTURE.search(request.url):
            self.pending.add(request)

    def note_end(self, request):
        if request in self.pending:
            self.pending.remove(request)
            self.last_traffic = time.monotonic()

    def settle(self):
        """Waits until the page has nothing to do or to wait for, however busy the machine is."""
        self.last_traffic = started = time.monotonic()
        while not self.is_quiet():
            assert time.monotonic() - started < 60, [request.url for request in self.pending]
            self.page.wait_for_timeout(30)

    def is_quiet(self):
        if not self.network_is_quiet():
            return False
        self.page.wait_for_function("new Promise((done) => requestIdleCallback(() => done(true), { timeout: 500 }))")
        return self.network_is_quiet()

    def network_is_quiet(self):
        return not self.pending and time.monotonic() - self.last_traffic > QUIET_SECONDS

    def explore(self, address, cookies):
        self.address, self.cookies = address, cookies
        self.reset()
        self.page.wait_for_timeout(200)  # a page may open a dialogue once it has read its outbox
        self.settle()
        ways = self.ways_to_new_controls()
        while ways:
            way, *others = ways
            ways = self.try_control(way) + others

    def ways_to_new_controls(self):
        """The way to a control is the list of the controls to click, with itself at the end."""
        visible = self.visible_controls()
        self.latest_ways |= {kind: [*self.clicked, kind] for kind in visible}
        fresh = [kind for kind in visible if kind not in self.tried]
        self.tried.update(fresh)
        return [self.latest_ways[kind] for kind in fresh]

    def visible_controls(self):
        """None once a control has led to another page, which has a turn of its own."""
        script = "path => location.pathname === path ? [...controls.find().keys()] : []"
        return self.page.wait_for_function(script, arg=self.path).json_value()

    def reset(self):
        if self.page.url != "about:blank":
            self.page.evaluate("sessionStorage.clear()")
        self.page.goto("about:blank")
        self.database.backup(connection.connection)
        self.devtools.send("Storage.clearDataForOrigin", {"origin": self.origin, "storageTypes": "indexeddb"})
        self.context.clear_cookies()
        self.context.add_cookies(self.cookies)
        self.page.goto(self.address)
        self.settle()
        self.writes.clear()
        self.path, self.clicked = urlsplit(self.page.url).path, []

    def walk(self, way):
        """Up to its last control."""
        self.reset()
        for kind in way[:-1]:
            self.click(kind, clicks=1)

    def try_control(self, way):
        """Returns the ways to the controls that it has uncovered."""
        kind = way[-1]
        if kind not in self.visible_controls() or (self.writes and self.clicked != way[:-1]):
            self.walk(way)
        if not self.wait_for(kind):  # it was first seen while the page was loading, before a dialogue covered it
            way = self.latest_ways[kind]
            self.walk(way)
        posts, writes = self.click(kind, clicks=3)
        uncovered = self.ways_to_new_controls()
        self.writers.update([kind] if writes else [])
        if posts and not writes:
            self.faults.append(f"{self.address}: {way} sent nothing, so it is not tested")
        if len(writes) > 1:
            self.walk(way)
            _, writes_of_one_click = self.click(kind, clicks=1)
            if len(writes) > len(writes_of_one_click):
                self.faults.append(f"{self.address}: {way} wrote again: {writes}")
        return uncovered

    def wait_for(self, kind):
        """The control, ready to be clicked. None if it does not show."""
        try:
            return self.page.wait_for_function("kind => controls.prepare(kind)", arg=kind, timeout=5000).json_value()
        except TimeoutError:
            return None

    def click(self, kind, clicks):
        """The second click comes at once, and the third when the first has had its effect on the page.

        Returns whether the control is the button of a form that writes, and the writes.
        """
        self.page.keyboard.press("Control")  # so this is a new intention, however soon it follows the last
        writes_before = len(self.writes)
        control = self.wait_for(kind)
        if not control:
            return False, []
        self.clicked.append(kind)
        self.page.mouse.move(control["x"], control["y"])
        for count in range(1, clicks + 1):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            if count > 1 or clicks == 1:
                self.settle()
        return control["posts"], self.writes[writes_before:]
