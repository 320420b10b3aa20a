"""What the title of a column, or the name of a reader, says about it."""

import re
from collections import Counter
from collections.abc import Collection

from coverslip.stats import layout
from coverslip.tables.cells import title_key

CASE = ("case", "case id", "slide", "image", "item")
READER = ("reader", "reader id", "rater", "observer", "annotator", "pathologist")
ANSWER = ("answer", "vote", "rating", "response", "label")
TITLES_BY_ROLE = {
    layout.PATIENT: ("patient", "patient id"),
    layout.TRUTH: ("truth", "ground truth", "gold standard", "reference standard"),
    layout.IGNORE: ("note", "notes", "comment", "comments", "remark", "remarks", *CASE),
}
ROLE_BY_TITLE = {title_key(title): role for role, titles in TITLES_BY_ROLE.items() for title in titles}

NOT_A_PERSON = frozenset(
    """
    consensus majority median mode mean average avg sum total agreement truth gt gold golden reference ref true correct
    final adjudicated adjudication model ai ml algorithm algo cnn net unet resnet network classifier prediction
    predicted pred machine computer automatic pcr culture age sex gender konsens mehrheit summe mittelwert modell
    referenz goldstandard ki
    """.split()  # noqa: SIM905
)
# "Score A" and "Score B" are two readers, but a lone "Score" beside Anna and Ben is not.
NOT_A_PERSON_IF_ALONE = frozenset(
    "score probability confidence count id diagnosis diagnose result date time site batch split fold".split()  # noqa: SIM905
)
TITLES_OF_PEOPLE = frozenset({"dr", "prof"})
WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
SERIAL = re.compile(r"\d+|(?<![^\W_])[a-z]\Z")


def role_by_title(title: str) -> str | None:
    """The role of a column whose title leaves no doubt."""
    return ROLE_BY_TITLE.get(title_key(title))


def unlike_readers(names: Collection[str]) -> list[str]:
    """The names that suggest something else than a person. A model's answers look like a reader's in all but this."""
    words_by_name = {name: set(map(str.casefold, WORD.findall(name))) for name in names}
    uses = Counter(word for words in words_by_name.values() for word in words)
    telling = {word for word in NOT_A_PERSON if uses[word] < len(names)}
    telling |= {word for word in NOT_A_PERSON_IF_ALONE if uses[word] == 1 < len(names)}
    found = []
    for name, words in words_by_name.items():
        if words & telling and not words & TITLES_OF_PEOPLE:
            found.append(name)
    return found


def odd_name(names: Collection[str]) -> str | None:
    """The one name that breaks the others' pattern, as "Panel" does beside "Reader 1" and "Reader 2"."""
    patterns = {name: SERIAL.sub("#", name.casefold()) for name in names}
    ranked = Counter(patterns.values()).most_common()
    if len(ranked) != 2 or not ranked[0][1] > ranked[1][1] == 1:
        return None
    return next(name for name, pattern in patterns.items() if pattern == ranked[1][0])
