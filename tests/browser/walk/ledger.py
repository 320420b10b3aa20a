"""What the screens have said is stored, and its comparison with the database."""

from dataclasses import dataclass, field
from functools import partial

from annotations.labels.models import Label
from annotations.shapes.models import Revision, ShapeKind
from tests.browser.walk.scene import place_of_geometry
from training.review.models import Answer, ReviewItem

PROVISIONAL = "parasite"
REJECTED = "rejected"
DISPUTED = "disputed"


@dataclass
class Settled:
    """A finding that has been answered."""

    answers: dict = field(default_factory=dict)
    """By person. An empty one has been withdrawn."""
    labelled: bool = False
    """In the gallery. From then on, everybody has an opinion of her own."""
    may_be_open: bool = False
    """Its last opinion was withdrawn, and no screen has shown yet whether its shape went with that."""

    @property
    def opinions(self):
        no_opinion = ("", PROVISIONAL) if self.labelled else ("",)
        return {person: name for person, name in self.answers.items() if name not in no_opinion}

    @property
    def consensus(self):
        names = set(self.opinions.values()) or {PROVISIONAL}
        return names.pop() if len(names) == 1 else DISPUTED


class Facts:
    """Each method takes in one thing that a screen has said. Those named `shows_…` check it against the others."""

    def __init__(self):
        self.slide_labels = {}
        self.settled = {}
        self.marks = set()

    def label_slide(self, person, slide, answer):
        self.slide_labels[person, slide] = answer

    def shows_slide_label(self, person, slide, shown):
        said = self.slide_labels.get((person, slide), "")
        assert shown == said, f"{person} is shown her label {shown!r} of slide {slide}, but was told {said!r}"

    def settle(self, person, place, name):
        self.settled[place] = Settled({person: name})

    def settle_unless_told(self, person, place, name, notices):
        """A notice that a finding was settled already does not say which, so it goes for the first that was."""
        if notices and place in self.settled:
            notices.pop()
        else:
            self.settle(person, place, name)

    def needs_no(self, notices):
        assert not notices, f"No screen has said that the finding was settled: {notices}"

    def keep_mine(self, person, place, name):
        """The choice in a conflict. No name stands for her deletion."""
        if not name:
            del self.settled[place]
        elif self.settled[place].labelled and name != REJECTED:
            self.label_object(person, place, name)
        else:
            self.settle(person, place, name)

    def take_back(self, person, place):
        answers = self.settled.pop(place, Settled()).answers
        others = {other: name for other, name in answers.items() if other != person and name}
        assert not others, f"The undo of {person} at {place} has also taken away {others}"

    def label_object(self, person, place, name):
        if not name and person not in self.settled.get(place, Settled()).answers:
            return
        settled = self.settled.setdefault(place, Settled())
        settled.answers[person] = name
        settled.labelled = True
        settled.may_be_open = not name and not settled.opinions

    def shows_object(self, person, place, mine, consensus):
        settled = self.settled.get(place)
        if settled and settled.may_be_open and not consensus:
            del self.settled[place]
            return
        said = ("", "")
        if settled:
            settled.may_be_open = False
            said = (settled.opinions.get(person, "").replace(PROVISIONAL, ""), settled.consensus)
        assert (mine, consensus) == said, f"{person} is shown {mine, consensus} at {place}, but they were told {said}"

    def shows_removed(self, place):
        """That is about the shape which the tile stood for. The finding may have got another since."""
        if self.settled.get(place, Settled()).may_be_open:
            del self.settled[place]

    def mark(self, person, place, what):
        self.marks.add((what, place, person))

    def unmark(self, person, place):
        self.marks = {mark for mark in self.marks if mark[1:] != (place, person)}

    def rows(self):
        rows = list(self.marks)
        for (person, slide), answer in self.slide_labels.items():
            if answer:
                rows.append(("slide label", slide, person, answer))
        for place, settled in self.settled.items():
            rows.append(("shape", place, settled.consensus))
            rows += [("opinion", place, person, name) for person, name in settled.opinions.items()]
        return rows


class Ledger:
    """A write whose response was lost took effect long before its screen says so. So entries wait for their turn."""

    def __init__(self):
        self._facts = Facts()
        self._turns = []

    def new_turn(self):
        self._turns.append([])
        return self._turns[-1]

    def note(self, fact, *arguments, turn=None):
        """`fact` is a method of `Facts`. Without a `turn`, it holds from now on."""
        entries = self.new_turn() if turn is None else turn
        entries.append(partial(fact, self._facts, *arguments))

    def compare(self):
        """Call this when no screen has an answer that waits. Returns the number of rows that were compared."""
        for entries in self._turns:
            for entry in entries:
                entry()
        self._turns = []
        said = self._facts.rows()
        stored = stored_rows()
        missing = [row for row in said if row not in stored]
        unsaid = [row for row in stored if row not in said or stored.count(row) > 1]
        assert not missing + unsaid, f"Said, but not stored: {missing}\nStored, but not said (or twice): {unsaid}"
        return len(stored)


def stored_rows():
    rows = []
    for label in Label.objects.filter(shape=None, current=True).exclude(answer=""):
        rows.append(("slide label", label.slide_id, str(label.author), label.answer))
    for item in ReviewItem.objects.filter(answer=Answer.SKIP):
        rows.append(("skipped", place_of_geometry(item.slide_id, item.geometry), str(item.holder)))
    for revision in Revision.objects.live().select_related("editor", "shape_class").prefetch_related("shape__labels"):
        rows += _rows_of_shape(revision)
    return rows


def _rows_of_shape(revision):
    place = place_of_geometry(revision.slide_id, revision.geometry)
    if revision.kind == ShapeKind.REVIEWED:
        return [("reviewed", place, str(revision.editor))]
    name = revision.shape_class.name if revision.shape_class else REJECTED
    rows = [("shape", place, DISPUTED if revision.tied else name)]
    labels = revision.shape.labels.all()
    if not labels:
        rows.append(("opinion", place, str(revision.editor), name))
    for label in labels:
        if label.current and label.answer:
            rows.append(("opinion", place, str(label.author), label.current_name))
    return rows
