"""The parts of the gallery and of Teach > Review in the walk."""

import re
from typing import NamedTuple

from tests.browser.walk.ledger import PROVISIONAL, REJECTED, Facts
from tests.browser.walk.scene import place_of_path
from tests.browser.walk.screen import CLASS_KEYS, Screen, name_in


class Tile(NamedTuple):
    id: str
    caption: str
    tag: str
    mine: str
    guess: str


REMOVED = Tile("", "", "removed", "", "")
"""After a reload, a removed object has no tile."""


def _named(pattern, text):
    found = re.search(pattern, text, re.MULTILINE)
    return name_in(found[1]).replace("no label", "") if found else ""


class Grid(Screen):
    def __init__(self, walk, device):
        super().__init__(walk, device)
        self.undoable = []

    def forget_undo(self):
        self.undoable = []

    def tiles(self):
        tiles = {}
        for tile in self.page.evaluate("walk.tiles()"):
            slide = int(re.search(r"slides/(\d+)", tile["picture"])[1])
            mine = _named(r"^You: (.*?)( \(not saved yet\))?$", tile["notes"])
            guess = _named(r"^Model: (.*) \d+%$", tile["notes"])
            caption = _named(r"(.*) \d+%$", tile["caption"])
            tiles[place_of_path(slide, tile["path"])] = Tile(tile["id"], caption, name_in(tile["tag"]), mine, guess)
        return tiles

    def select(self, tile):
        self.device.click(self.page.locator(f"#{tile.id} .picture"))

    def has_tiles(self):
        return self.page.locator(".tile").count() and not self.page.locator(".tile[aria-busy=true]").count()


class Gallery(Grid):
    def is_ready(self):
        return super().is_ready() and self.has_tiles()

    def act(self):
        if self.undoable and self.feels_like("gallery undo"):
            self._undo()
            return True
        tiles = self.tiles()
        labelled = [place for place, tile in tiles.items() if tile.mine]
        withdraws = labelled and self.feels_like("gallery withdrawal")
        places = sorted({self.choose(labelled if withdraws else tiles) for _ in range(self.random.choice([1, 1, 2]))})
        keys = {**CLASS_KEYS, "x": REJECTED, "Backspace": ""}
        key = "Backspace" if withdraws else self.random.choice([*keys, "1", "y"])
        if key == "y" and not all(tiles[place].guess for place in places):
            key = "1"
        for place in places:
            self.select(tiles[place])
        tiles = self.tiles()
        self.device.press(key)
        step = {}
        for place in places:
            tile = tiles[place]
            step[place] = tile.mine or (PROVISIONAL if tile.tag == PROVISIONAL else "")
            meant = tile.guess if key == "y" else keys[key]
            withdrawal = "gallery withdrawal" if tile.mine else "withdrawal of nothing"
            self.gave("gallery label" if meant else withdrawal, place, meant)
        self._share_turn(len(places))
        self.undoable.append(step)
        return True

    def _share_turn(self, count):
        """One key for several tiles is one write, if they all get the same answer."""
        first, *others = self.waiting[-count:]
        for index, answer in enumerate(others, len(self.waiting) - len(others)):
            if answer.meant == first.meant:
                self.waiting[index] = answer._replace(turn=first.turn)

    def _undo(self):
        step = self.undoable.pop()
        self.device.press("u")
        if "left alone" in self.device.look().remark:
            self.did("refusal", self.device.look().remark)
            tiles = self.tiles()
            step = {place: name for place, name in step.items() if _shows(tiles[place], name)}
        for place, before in step.items():
            self.gave("gallery undo", place, before)
        if step:
            self._share_turn(len(step))

    def conclude(self):
        problem = self.device.look().note
        tiles = self.tiles()
        for place in dict.fromkeys(answer.subject for answer in self.waiting):
            self._conclude_object(place, tiles.get(place, REMOVED), problem)
        if problem:
            self.did("refusal", problem)
            self.device.click(self.page.locator("#dismiss"))
            self.forget_undo()

    def _conclude_object(self, place, tile, problem):
        """A notice does not name its pictures. It goes for those that do not show her last answer."""
        answers = [answer for answer in self.waiting if answer.subject == place]
        is_removed = tile.tag == REMOVED.tag
        is_refused = problem and (is_removed or not _shows(tile, answers[-1].meant))
        for answer in answers:
            if not is_refused:
                self.note(Facts.label_object, place, answer.meant, turn=answer.turn)
        if is_removed:
            self.walk.ledger.note(Facts.shows_removed, place)
        else:
            self.note(Facts.shows_object, place, tile.mine, tile.tag)


def _shows(tile, answer):
    return tile.mine == answer.replace(PROVISIONAL, "")


class ReviewBoard(Grid):
    """It has no line for the state of saving, so it gives one answer at a time."""

    def is_ready(self):
        return self.has_tiles() or self.page.locator("#findings").is_hidden()

    def is_saved(self):
        is_waiting = any(tile.tag in ("saving", "not saved yet") for tile in self.tiles().values())
        return self.is_ready() and not is_waiting and "not confirmed" not in self.device.look().note

    def act(self):
        tiles = self.tiles()
        open_places = [place for place, tile in tiles.items() if not tile.tag]
        if self.undoable and self.is_online and self.feels_like("review undo"):
            self._undo()
            return True
        if self.waiting or not open_places:
            return False
        place = self.choose(open_places)
        answers = {"y": tiles[place].caption, "x": REJECTED, "1": "ring", "0": "debris", "s": "skipped"}
        key = self.random.choice(list(answers))
        self.select(tiles[place])
        self.device.press(key)
        self.gave("review answer", place, answers[key])
        return True

    def _undo(self):
        place = self.undoable.pop()
        self.device.press("u")
        self.device.wait_until(self.is_saved, "the undo is saved")
        tag = self.tiles()[place].tag
        self.did("review undo", place, repr(tag))
        self.note(Facts.unmark, place)
        if not tag:
            self.note(Facts.take_back, place)

    def conclude(self):
        problem = self.device.look().note
        for place, meant, turn in self.waiting:
            if problem:
                self.did("refusal", problem)
                self.forget_undo()
                continue
            if meant == "skipped":
                self.note(Facts.mark, place, meant, turn=turn)
            else:
                self.note(Facts.settle, place, meant, turn=turn)
            self.undoable.append(place)
