"""What the screens of the walk have in common."""

from typing import Any, NamedTuple

from tests.browser.walk.ledger import DISPUTED, PROVISIONAL, REJECTED

CLASS_KEYS = {"1": "ring", "3": "mid trophozoite", "0": "debris", "Shift+1": PROVISIONAL}
NAMES = {"Not an object": REJECTED, "Rejected finding": REJECTED, "Experts are split": DISPUTED}
UNSETTLED = ("Loading", "Saving", "Offline")


def name_in(words):
    return NAMES.get(words, words.lower())


class Answer(NamedTuple):
    """What somebody meant by a key or a click, going by what her screen showed."""

    subject: Any
    meant: Any
    turn: list | None
    """Its turn in the ledger, if the server got it at once and only the response was lost."""


class Screen:
    """A page, from its loading until the next one. An answer waits here until the page says what became of it."""

    def __init__(self, walk, device):
        self.walk = walk
        self.device = device
        self.page = device.page
        self.person = device.person
        self.random = walk.random
        self.waiting = []

    def is_ready(self):
        return not self.device.look().status.startswith(UNSETTLED)

    def is_saved(self):
        return self.is_ready()

    def act(self):
        """Does one thing. Returns False if there is nothing to do here."""
        raise NotImplementedError

    def conclude(self):
        """Reads what has become of the waiting answers, and enters that in the ledger."""
        raise NotImplementedError

    def forget_undo(self):
        """The page has been loaded again."""

    @property
    def is_online(self):
        return self.device.connection == "online"

    def did(self, kind, *details):
        self.walk.log(self.device, kind, *details)

    def feels_like(self, kind):
        """Mostly, while that kind of action is still rare."""
        return self.random.random() < (0.75 if kind in self.walk.lacking() else 0.25)

    def gave(self, kind, subject, meant):
        self.did(kind, subject, repr(meant))
        self.walk.recent.append(subject)
        turn = None
        if self.device.has_lost_response:
            self.device.has_lost_response = False
            self.did("lost response")
            turn = self.walk.ledger.new_turn()
        elif not self.is_online:
            self.did("offline answer")
        self.waiting.append(Answer(subject, meant, turn))

    def note(self, fact, *arguments, turn=None):
        self.walk.ledger.note(fact, self.person, *arguments, turn=turn)

    def choose(self, subjects):
        """Mostly one that has just been answered, so that the two people meet."""
        recent = [subject for subject in self.walk.recent if subject in subjects]
        if recent and self.random.random() < 0.7:
            return self.random.choice(recent[-2:])
        return self.random.choice(sorted(subjects))
