"""One person's browser, with a connection that the walk can break."""

import re
import time
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import Error

WRITES = re.compile(r"/api/.*/(label|gallery/labels|spots/answer|shapes/[0-9a-f-]{36})/$")
PATIENCE_SECONDS = 60


class Device:
    def __init__(self, name, person, context):
        self.name = name
        self.person = person
        self.context = context
        self.screen = None
        self.errors = []
        self.connection = "online"
        """Or `offline`, or `losing`: the next write is stored, and the connection breaks before its response."""
        self.has_lost_response = False
        context.add_init_script(path=Path(__file__).with_name("watching.js"))
        context.on("weberror", lambda error: self.errors.append(error.error.stack))
        context.on("response", lambda response: response.status >= 500 and self.errors.append(response.url))
        context.route(WRITES, self._carry_write)
        self.page = context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())

    def _carry_write(self, route):
        if self.connection == "online":
            route.continue_()
            return
        if self.connection == "losing":
            self.connection = "offline"
            self.has_lost_response = route.fetch().ok
        route.abort()

    def go_offline(self):
        self.connection = "offline"
        self.context.set_offline(True)

    def reconnect(self, *, reloading):
        """With `reloading`, it is the new page that has to send what waits."""
        self.context.set_offline(False)
        if reloading:
            self.page.reload(wait_until="commit")
        self.connection = "online"

    def rest(self):
        """Waits until the page, or the one to which it leads, has nothing more to do."""
        while True:
            try:
                self.page.evaluate("walk.rest()")
                return
            except Error as error:
                if "context was destroyed" not in error.message:
                    raise

    def wait_until(self, is_reached, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        self.rest()
        while not is_reached():
            assert time.monotonic() < deadline, f"Waited in vain until {what}: {self.look()}"
            self.rest()

    def press(self, key):
        self.page.keyboard.press(key)
        self.rest()

    def click(self, control):
        self.page.keyboard.press("Shift")  # or the next click at this place would be the second of a double click
        control.click()
        self.rest()

    def look(self):
        return SimpleNamespace(**self.page.evaluate("walk.look()"))

    def at_press(self):
        """What the screen showed when the last key or button went down."""
        return SimpleNamespace(**self.page.evaluate("walk.atPress()"))

    def take_messages(self):
        return self.page.evaluate("walk.takeMessages()")
