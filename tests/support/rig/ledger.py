"""Simulated annotators who note every edit and vote that the server acknowledges, to be held against the database."""

import itertools
import random
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tests.support.rig.browser import Browser, outline
from tests.support.rig.site import Site

Entry = tuple[str, ...]
STORED = {
    "edits": "SELECT request_id, shape_id, version FROM annotations_revision WHERE request_id IS NOT NULL",
    "votes": "SELECT request_id, reading_id, answer FROM studies_vote",
}


def _entry(*values: object) -> Entry:
    return tuple(str(value).replace("-", "") for value in values)  # SQLite stores ids without their hyphens


@dataclass
class Ledger:
    acknowledged: dict[str, list[Entry]] = field(default_factory=lambda: {"edits": [], "votes": []})
    refused: list[object] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)

    def audit(self, site: Site) -> dict[str, Any]:
        found: dict[str, Any] = {"refused": self.refused, "sent_again": len(self.repeated), "lost": 0, "extra": 0}
        for name, query in STORED.items():
            noted, stored = Counter(self.acknowledged[name]), Counter(_entry(*row) for row in site.rows(query))
            found[name] = noted.total()
            found["lost"] += (noted - stored).total()
            found["extra"] += (stored - noted).total()
        return found

    def put(self, browser: Browser, kind: str, path: str, body: dict[str, Any], *expected: object) -> None:
        request = str(uuid.uuid4())
        status, answer = browser.send("PUT", path, body := body | {"request_id": request})
        if status not in range(200, 500):
            self.repeated.append(request)
            status, answer = browser.insist("PUT", path, body)
        if status in (200, 204):
            self.acknowledged[kind].append(_entry(request, *expected))
        else:
            self.refused.append([status, answer])


@contextmanager
def annotating(site: Site, seeded: dict[str, Any], pause: float) -> Iterator[Ledger]:
    """Everybody draws, changes and votes, `pause` seconds apart, until the block ends and all has been acknowledged."""
    ledger, stopping = Ledger(), threading.Event()

    def work(number: int) -> None:
        person, dice = seeded["people"][number], random.Random(number)
        browser, slide = Browser(site.port, person["session"]), seeded["slides"][number % len(seeded["slides"])]
        shape, version = uuid.uuid4(), 0
        for step in itertools.count(1):
            if stopping.wait(dice.uniform(0, 2 * pause)):
                return
            if step % 3 == 0:
                path = f"readings/{person['reading']}/cases/{dice.randrange(seeded['cases'])}/vote/"
                answer = dice.choice(["positive", "negative"])
                ledger.put(browser, "votes", path, {"answer": answer, "seconds": 1}, person["reading"], answer)
                continue
            if dice.random() < 0.1:
                shape, version = uuid.uuid4(), 0
            geometry = outline(dice.uniform(30, slide["width"] - 30), dice.uniform(30, slide["height"] - 30), 9, 20)
            edit = {"base_version": version, "kind": "outline", "class_id": seeded["class_id"], "geometry": geometry}
            version += 1
            ledger.put(browser, "edits", f"slides/{slide['id']}/shapes/{shape}/", edit, shape, version)

    with ThreadPoolExecutor(len(seeded["people"])) as pool:
        people = [pool.submit(work, number) for number in range(len(seeded["people"]))]
        try:
            yield ledger
        finally:
            stopping.set()
        for person in people:
            person.result()
