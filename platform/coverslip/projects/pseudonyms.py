"""What pseudonyms look like: `Otter-482` for a case, and `Otter-482-B` for its second slide.

They are drawn by chance, so they tell nothing of a name or of the order of names.
"""

import re
import secrets
from collections.abc import Callable, Collection
from itertools import count
from string import ascii_uppercase

# Easy to tell apart when spoken, and neither usual surnames nor words of pathology.
WORDS = (
    "Acorn", "Alpaca", "Anchor", "Apple", "Arrow", "Badger", "Bamboo", "Banjo", "Beaver", "Bison", "Cactus", "Camel",
    "Canoe", "Cedar", "Cello", "Comet", "Compass", "Condor", "Dingo", "Dolphin", "Domino", "Falcon", "Flute", "Gecko",
    "Glacier", "Guitar", "Harbour", "Heron", "Igloo", "Jaguar", "Kayak", "Kiwi", "Koala", "Lagoon", "Lantern", "Lemon",
    "Lotus", "Magnet", "Mango", "Maple", "Melon", "Meteor", "Oasis", "Ocean", "Otter", "Panda", "Papaya", "Pelican",
    "Penguin", "Piano", "Puffin", "Puma", "Radar", "Rocket", "Saturn", "Tango", "Tiger", "Toucan", "Trumpet", "Tulip",
    "Tundra", "Violin", "Walnut", "Zebra",
)  # fmt: skip
DRAWS_PER_LENGTH = 5
CASE_PSEUDONYM = re.compile(r"[A-Z][a-z]+-[0-9]+")
SLIDE_PSEUDONYM = re.compile(r"[A-Z][a-z]+-[0-9]+-[A-Z]+")
AS_TYPED = re.compile(r"([a-z]+)[ -]?([0-9]+)(?:[ -]?([a-z]+))?", re.IGNORECASE)


def draw_case_pseudonym(is_taken: Callable[[str], bool]) -> str:
    """A free one. Its number has three digits, and more once most of those are taken."""
    lowest = 100
    while True:
        for _ in range(DRAWS_PER_LENGTH):
            pseudonym = f"{secrets.choice(WORDS)}-{lowest + secrets.randbelow(9 * lowest)}"
            if not is_taken(pseudonym):
                return pseudonym
        lowest *= 10


def next_slide_pseudonym(case_pseudonym: str, taken: Collection[str]) -> str:
    candidates = (f"{case_pseudonym}-{_letters(number)}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def case_part(slide_pseudonym: str) -> str:
    return slide_pseudonym.rpartition("-")[0]


def as_pseudonym(typed: str) -> str | None:
    """`Otter-482-B` for what somebody has heard and typed, such as `otter 482 b`. None if it cannot be one."""
    match = AS_TYPED.fullmatch(typed)
    if not match:
        return None
    word, number, letters = match.groups("")
    return f"{word.capitalize()}-{number}-{letters.upper()}".removesuffix("-")


def _letters(number: int) -> str:
    """A for 1, Z for 26, AA for 27."""
    before, place = divmod(number - 1, len(ascii_uppercase))
    return (_letters(before) if before else "") + ascii_uppercase[place]
