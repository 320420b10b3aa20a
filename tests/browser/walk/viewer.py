"""The viewer's parts in the walk: its findings, its question about the slide, and the queue."""

import re
from urllib.parse import parse_qs, urlsplit

from tests.browser.walk.ledger import REJECTED, Facts
from tests.browser.walk.scene import Place, place_of_path
from tests.browser.walk.screen import CLASS_KEYS, Screen, name_in

LABEL_KEYS = {"Shift+Y": "positive", "Shift+X": "negative"}
UNDO = "undo"
QUEUE_REFUSALS = re.compile("not stored|not be taken back|takes no answer|in question|proposes nothing|answer stays")


class Viewer(Screen):
    def __init__(self, walk, device):
        super().__init__(walk, device)
        self.undoable = []

    def forget_undo(self):
        self.undoable = []

    @property
    def slide(self):
        return int(re.search(r"slides/(\d+)", self.page.url)[1])

    def is_ready(self):
        return super().is_ready() and self.page.locator("#overlay-controls").is_visible()


class Findings(Viewer):
    def act(self):
        if any(answer.meant == UNDO for answer in self.waiting):
            return False
        if self.undoable and self.feels_like("finding undo"):
            self._undo()
        elif self.random.random() < 0.3 or not self._decide():
            self._label()
        return True

    def _label(self):
        self.device.press("Escape")
        key = self.random.choice(list(LABEL_KEYS))
        meant = LABEL_KEYS[key]
        if self.random.random() < 0.3:
            self.device.press(key)
        else:
            meant = self.device.look().label or meant
            self.device.click(self.page.locator(f"#answers [data-answer={meant}]"))
            meant = "" if self.device.at_press().label == meant else meant
        self.gave("viewer label", self.slide, meant)

    def _decide(self):
        if "Score" not in self.device.look().finding or self.random.random() < 0.15:
            self.device.press("n")
        if not self.device.look().finding:
            return False
        key = self.random.choice(["y", "y", "x", "1", "0", "click"])
        if key == "click":
            self.page.keyboard.press("Shift")
            self.page.locator("#accept").click(force=True)  # a colleague may disable it at any moment
            self.device.rest()
        else:
            self.device.press(key)
        card = re.match(r"(.*)\? Confidence (\d+)%", self.device.at_press().finding)
        if not card:
            self.did("refusal", self.device.at_press().finding)
            return True
        place = self.walk.scene.places_by_score[self.slide, int(card[2])]
        self.gave("finding", place, {**CLASS_KEYS, "x": REJECTED}.get(key, name_in(card[1])))
        self.undoable.append(place)
        return True

    def _undo(self):
        place = self.undoable.pop()
        unsent = [answer for answer in self.waiting if answer.subject == place]
        if unsent and unsent[0].turn is not None:
            self.forget_undo()
            return
        self.device.press("Control+z")
        if unsent:
            self.waiting.remove(unsent[0])
            self.did("finding undo", place, "before it was sent")
        else:
            self.gave("finding undo", place, UNDO)

    def conclude(self):
        messages = self.device.take_messages()
        notices = [message for message in messages if "It is stored once" in message]
        stays = [message for message in messages if "That step stays" in message]
        if notices or stays:
            self.did("refusal", *notices, *stays)
            self.forget_undo()
        contested = self._resolve_conflicts()
        for subject, meant, turn in self.waiting:
            if not isinstance(subject, Place) or subject in contested:
                continue
            if meant != UNDO:
                self.note(Facts.settle_unless_told, subject, meant, notices if turn is None else [], turn=turn)
            elif notices:
                notices.pop()  # somebody else has deleted it too
            elif not stays:
                self.note(Facts.take_back, subject, turn=turn)
        self.walk.ledger.note(Facts.needs_no, notices)
        self._conclude_label()
        assert self.device.look().status == "Saved"

    def _resolve_conflicts(self):
        """Chooses a side in each, and returns their places."""
        places = []
        conflict = self.page.locator("#banner .conflict")
        while conflict.is_visible():
            mine = conflict.locator("figure").first
            place = place_of_path(self.slide, mine.locator("path").get_attribute("d"))
            name = name_in(mine.locator("b").inner_text()).replace("deleted", "")
            choice = self.random.choice(["Keep mine", "Take theirs"])
            self.did("refusal", conflict.locator("p").inner_text(), place, choice)
            self.device.click(conflict.get_by_role("button", name=choice))
            self.device.wait_until(self.is_saved, "her choice is saved")
            if choice == "Keep mine" and "That step stays" not in " ".join(self.device.take_messages()):
                self.note(Facts.keep_mine, place, name)
            places.append(place)
            self.forget_undo()
        return places

    def _conclude_label(self):
        answers = [answer.meant for answer in self.waiting if answer.subject == self.slide]
        if not answers:
            return
        advice = self.page.locator("#advice")
        is_stored = advice.is_hidden()
        if not is_stored:
            is_stored = self.random.random() < 0.5
            self.did("refusal", advice.text_content(), "insists" if is_stored else "gives way")
            self.device.click(advice.get_by_role("button").nth(0 if is_stored else -1))
            self.device.wait_until(self.is_saved, "her choice is saved")
        if is_stored:
            self.note(Facts.label_slide, self.slide, answers[-1])
        self.note(Facts.shows_slide_label, self.slide, self.device.look().label)


class Queue(Viewer):
    def is_saved(self):
        return self.is_ready() and "not confirmed" not in self.device.look().note

    def act(self):
        card = self.device.look()
        undoable = card.spot if card.headline.startswith("You have answered") else self._last_spot()
        if undoable and self.is_online and self.feels_like("queue undo"):
            self._undo(undoable)
            return True
        if not card.isAsking and self.is_online:
            self.device.press("q")
            self.device.wait_until(self.is_ready, "the next spot is shown")
            card = self.device.look()
        if self.waiting or not card.isAsking:
            return False
        self._answer(self.random.choice(["y", "y", "x", "s", "Enter" if card.isSquare else "debris"]))
        return True

    def _last_spot(self):
        return int(parse_qs(urlsplit(self.page.url).query).get("last", [0])[0])

    def _answer(self, key):
        self.device.take_messages()
        if key == "debris":
            choice = self.page.locator("#review-item-class")
            value = choice.locator("option", has_text=re.compile(key, re.IGNORECASE)).get_attribute("value")
            choice.select_option(value, force=True)
            self.device.rest()
        else:
            self.device.press(key)
        card = self.device.at_press()
        if not card.isAsking:
            self.did("refusal", card.headline)
            return
        proposed = re.search(r" as (.*)\.$", card.stores)
        name = proposed and {"y": proposed[1], "x": REJECTED, "debris": key}.get(key)
        mark = "skipped" if key == "s" else card.isSquare and "reviewed"
        self.gave("queue answer", self.walk.scene.places_by_spot[card.spot], (name, mark))

    def _undo(self, spot):
        place = self.walk.scene.places_by_spot[spot]
        self.device.take_messages()
        self.device.press("u")
        self.device.wait_until(self.is_saved, "the undo is saved")
        if self._is_refused():
            return
        card = self.device.look()
        assert card.spot == spot, card
        self.did("queue undo", place, card.headline)
        self.note(Facts.unmark, place)
        if card.stores:
            self.note(Facts.take_back, place)

    def _is_refused(self):
        messages = " ".join(self.device.take_messages())
        if not QUEUE_REFUSALS.search(messages):
            return False
        self.did("refusal", messages)
        return True

    def conclude(self):
        for place, (name, mark), turn in self.waiting:
            if self._is_refused():
                continue
            if name:
                self.note(Facts.settle, place, name, turn=turn)
            if mark:
                self.note(Facts.mark, place, mark, turn=turn)
