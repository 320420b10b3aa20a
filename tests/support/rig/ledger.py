"""Simulated annotators, and a record of their acknowledged edits and votes to compare with the database."""

import itertools
import random
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tests.support.rig.browser import FINAL_STATUSES, Browser, outline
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
    waits: list[float] = field(default_factory=list)

    def audit(self, site: Site) -> dict[str, Any]:
        """Count the writes that were acknowledged but not stored (`lost`), and the reverse (`extra`)."""
        figures: dict[str, Any] = {"refused": self.refused, "sent_again": len(self.repeated), "lost": 0, "extra": 0}
        for kind, query in STORED.items():
            acknowledged = Counter(self.acknowledged[kind])
            stored = Counter(_entry(*row) for row in site.rows(query))
            figures[kind] = acknowledged.total()
            figures["lost"] += (acknowledged - stored).total()
            figures["extra"] += (stored - acknowledged).total()
        return figures

    def put(self, browser: Browser, kind: str, path: str, body: dict[str, Any], *expected: object) -> None:
        request_id = str(uuid.uuid4())
        body = body | {"request_id": request_id}
        sent_at = time.monotonic()
        status, content = browser.send("PUT", path, body)
        if status not in FINAL_STATUSES:
            self.repeated.append(request_id)
            status, content = browser.insist("PUT", path, body)
        self.waits.append(time.monotonic() - sent_at)
        if status in (200, 204):
            self.acknowledged[kind].append(_entry(request_id, *expected))
        else:
            self.refused.append([status, content])


@contextmanager
def annotating(site: Site, seeded: dict[str, Any], pause: float) -> Iterator[Ledger]:
    """Everybody draws, changes and votes, `pause` seconds apart, until the block ends and all has been acknowledged."""
    ledger = Ledger()
    stopping = threading.Event()

    def work(number: int) -> None:
        person = seeded["people"][number]
        slide = seeded["slides"][number % len(seeded["slides"])]
        rng = random.Random(number)
        browser = site.browser(person["session"])
        shape_id = uuid.uuid4()
        version = 0
        for step in itertools.count(1):
            if stopping.wait(rng.uniform(0, 2 * pause)):
                return
            if step % 3 == 0:
                path = f"readings/{person['reading']}/cases/{rng.randrange(seeded['cases'])}/vote/"
                answer = rng.choice(["positive", "negative"])
                ledger.put(browser, "votes", path, {"answer": answer, "seconds": 1}, person["reading"], answer)
                continue
            if rng.random() < 0.1:
                shape_id = uuid.uuid4()
                version = 0
            x = rng.uniform(30, slide["width"] - 30)
            y = rng.uniform(30, slide["height"] - 30)
            geometry = outline(x, y, radius=9, vertices=20)
            edit = {"base_version": version, "kind": "outline", "class_id": seeded["class_id"], "geometry": geometry}
            version += 1
            ledger.put(browser, "edits", f"slides/{slide['id']}/shapes/{shape_id}/", edit, shape_id, version)

    people = len(seeded["people"])
    with ThreadPoolExecutor(people) as pool:
        futures = [pool.submit(work, number) for number in range(people)]
        try:
            yield ledger
        finally:
            stopping.set()
        for future in futures:
            future.result()
