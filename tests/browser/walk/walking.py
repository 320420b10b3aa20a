"""Chooses who does what next, and compares screens and database whenever nothing is on its way."""

import random
import re
from collections import Counter, deque

from tests.browser.walk.grids import Gallery, ReviewBoard
from tests.browser.walk.ledger import Ledger
from tests.browser.walk.viewer import Findings, Queue
from tests.browser.walk.worklist import Worklist

SCREENS_BY_ADDRESS = {
    r"\?queue=": Queue,
    "/slides/": Findings,
    "/gallery/": Gallery,
    "/worklist/": Worklist,
    "/review/": ReviewBoard,
}
KINDS_BY_SCREEN = {
    Queue: ["queue answer", "queue undo"],
    Findings: ["finding", "finding undo", "viewer label"],
    Gallery: ["gallery label", "gallery withdrawal", "gallery undo"],
    Worklist: ["worklist label", "worklist withdrawal"],
    ReviewBoard: ["review answer", "review undo"],
}
LABELLING_SCREENS = [Findings, Gallery, Worklist]
KINDS_ANYWHERE = ["reload", "back", "offline answer", "lost response", "reload while waiting", "refusal"]
SEVERAL = 3


class Walk:
    """The last device is a second one of the first person's, which stays out of the queue."""

    def __init__(self, scene, devices, seed):
        self.scene = scene
        self.devices = devices
        self.random = random.Random(seed)
        self.ledger = Ledger()
        self.recent = deque(maxlen=6)
        """The slides and places that were answered last."""
        self.counts = Counter()
        self.steps = []
        self.rows_compared = 0

    def log(self, device, kind, *details):
        self.counts[kind] += 1
        self.steps.append(" ".join(map(str, [f"{device.name}: {kind}", *details])))

    def lacking(self):
        kinds = [kind for kinds in KINDS_BY_SCREEN.values() for kind in kinds]
        return [kind for kind in kinds + KINDS_ANYWHERE if self.counts[kind] < SEVERAL]

    def step(self):
        device = self.random.choices(self.devices, [3, 3, 1])[0]
        moves = {self._work: 10, self._work_offline: self._need(["refusal"], 6, otherwise=4)}
        moves[self._open] = self._need(KINDS_BY_SCREEN.get(type(device.screen), []), 2, otherwise=8)
        moves[self._reload] = self._need(["reload"], 3)
        moves[self._go_back] = self._need(["back"], 3)
        move = self.random.choices(list(moves), list(moves.values()))[0] if device.screen else self._open
        move(device)
        self.rows_compared = self.ledger.compare()
        errors = [error for device in self.devices for error in device.errors]
        assert not errors

    def _need(self, kinds, weight, otherwise=1):
        """The weight of a choice, if one of these kinds of action is still rare."""
        return weight if set(kinds) & set(self.lacking()) else otherwise

    def _work(self, device):
        if not device.screen or not device.screen.act():
            self._open(device)
        self._conclude(device)

    def _conclude(self, device):
        screen = device.screen
        if screen.waiting:
            device.wait_until(screen.is_saved, "all is saved")
            screen.conclude()
            screen.waiting = []

    def _work_offline(self, device):
        """Others work meanwhile. After a lost response only her colleague does, so that her own order is known."""
        others = [other for other in self.devices if other is not device]
        if self.random.random() < 0.5:
            self.log(device, "goes offline")
            device.go_offline()
        else:
            self.log(device, "will lose a response")
            device.connection = "losing"
            others = [other for other in others if other.person != device.person]
        for _ in range(self.random.randint(1, 3)):
            device.screen.act()
        self._interfere(device, others)
        reloading = self.random.random() < 0.5 and bool(device.screen.waiting)
        self.log(device, "reload while waiting" if reloading else "reconnects")
        device.reconnect(reloading=reloading)
        device.wait_until(device.screen.is_saved, "she is back")
        self._conclude(device)
        if reloading:
            device.screen.forget_undo()

    def _interfere(self, device, others):
        """Often on the very same page. Findings clash between any two devices, but labels only between her own."""
        screen = type(device.screen)
        rivals = [other for other in others if screen is Findings or other.person == device.person]
        if rivals and screen in LABELLING_SCREENS and device.screen.feels_like("refusal"):
            other = self.random.choice(rivals)
            self._visit(other, screen, device.page.url.partition("#")[0])
        else:
            other = self.random.choice(others)
        for _ in range(self.random.randint(1, 2)):
            self._work(other)

    def _open(self, device):
        """Prefers the screens with actions that are still rare, and the slide that somebody has just worked on."""
        screens = LABELLING_SCREENS if device is self.devices[-1] else list(KINDS_BY_SCREEN)
        weights = [self._need(KINDS_BY_SCREEN[screen], 6) for screen in screens]
        screen = self.random.choices(screens, weights)[0]
        slides = [getattr(subject, "slide", subject) for subject in self.recent][-2:]
        slide = self.random.choice([*slides, self.random.choice(list(self.scene.slide_names))])
        project = f"/projects/{self.scene.project.pk}"
        addresses = {Gallery: f"{project}/gallery/?show=all&order=unsure", Worklist: f"{project}/worklist/"}
        addresses[ReviewBoard] = f"{project}/review/"
        self._visit(device, screen, addresses.get(screen, f"/slides/{slide}/"))

    def _visit(self, device, screen, address):
        self.log(device, "opens", screen.__name__, address)
        device.page.goto(address)
        self._arrive(device, screen)

    def _reload(self, device):
        self.log(device, "reload")
        device.page.reload()
        self._arrive(device)

    def _go_back(self, device):
        device.page.go_back()
        if device.page.url == "about:blank":
            self._open(device)
            return
        self.log(device, "back", device.page.url)
        self._arrive(device)

    def _arrive(self, device, screen=None):
        address = device.page.url
        screen = screen or next(kind for part, kind in SCREENS_BY_ADDRESS.items() if re.search(part, address))
        device.screen = screen(self, device)
        device.wait_until(device.screen.is_ready, "the page is ready")
        device.take_messages()
