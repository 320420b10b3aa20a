"""Turning what somebody has typed into a note's body, which holds ids in place of people, slides and cases."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from annotations.notes.models import MENTION
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import team_of, visible
from coverslip.projects.models import Case, Project
from coverslip.references import case_reference, slide_reference
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher, spellings
from coverslip.slides.names import ANY_SPELLING, shown_name

NONCHARACTER = re.compile("[\ufdd0-\ufdef]")  # they mark references and mentions, which nobody may type
AT_SIGN = r"(?<![\w@])@"  # but not that of a mail address
UNKNOWN_MENTION = re.compile(AT_SIGN + r"[^\W\d_]\w*")


@dataclass(frozen=True)
class TypedText:
    body: str
    mentioned: list[User]
    """One for each mark in the body."""
    unknown_mentions: list[str]


def read_typed_text(text: str, project: Project, author: User, earlier: Iterable[User] = ()) -> TypedText:
    """`earlier` are those whom the note mentioned before an edit. They may have left the team since."""
    text = NONCHARACTER.sub("", text).strip()
    if not text:
        raise CoverslipError("The note is empty.")
    forged = ANY_SPELLING.search(text)
    if forged:
        raise CoverslipError(f"The note has a code that Coverslip keeps for itself, at character {forged.start() + 1}.")
    people = _people_by_name(list(team_of(project)), earlier)
    text, mentioned = _mark_mentions(text, people)
    body = _name_matcher(text, project, author).replace(text)
    return TypedText(body, mentioned, unknown_mentions=list(dict.fromkeys(UNKNOWN_MENTION.findall(body))))


def mention_names(team: Sequence[User]) -> dict[User, str]:
    """What to type after @ for each. Namesakes are told apart by their user names."""
    counts = Counter(str(person).casefold() for person in team)
    names = {}
    for person in team:
        is_unique = counts[str(person).casefold()] == 1
        names[person] = str(person) if is_unique else f"{person} ({person.username})"
    return names


def _people_by_name(team: Sequence[User], earlier: Iterable[User]) -> dict[str, User]:
    """A first name, last name or user name is enough where only one person has it."""
    bearers = defaultdict(set)
    for person in team:
        for name in filter(None, (person.first_name, person.last_name, person.username)):
            bearers[name.lower()].add(person)
    people = {name: persons.pop() for name, persons in bearers.items() if len(persons) == 1}
    people |= {name.lower(): person for person, name in mention_names(team).items()}
    return people | {str(person).lower(): person for person in earlier}


def _mark_mentions(text: str, people: dict[str, User]) -> tuple[str, list[User]]:
    if not people:
        return text, []
    names = sorted(people, key=len, reverse=True)
    choices = "|".join(f"({re.escape(name)})" for name in names)
    pattern = re.compile(rf"{AT_SIGN}(?:{choices})(?!\w)", re.IGNORECASE)
    mentioned = [people[names[(match.lastindex or 1) - 1]] for match in pattern.finditer(text)]
    return pattern.sub(MENTION, text), mentioned


def _name_matcher(text: str, project: Project, author: User) -> NameMatcher:
    """Replaces the names under which the author knows slides and cases, so that each reader gets her own.

    It knows no others, or somebody who sees pseudonyms could learn whose they are by trying names.
    """
    slides = visible(author, Slide).filter(project=project).order_by()
    cases = visible(author, Case).filter(project=project).order_by()
    references_by_name: dict[str, str] = {}
    for pk, name in slides.values_list("pk", shown_name(author)):
        references_by_name |= dict.fromkeys([name, PurePath(name).stem], slide_reference(pk))
    for pk, name in cases.values_list("pk", shown_name(author)):
        references_by_name |= dict.fromkeys(spellings([name]), case_reference(pk))
    # A pattern of all the names in a large project would take seconds to compile.
    text_key = name_key(text)
    typed = {name: reference for name, reference in references_by_name.items() if name_key(name) in text_key}
    ordinary_words = [
        *project.classes.values_list("name", flat=True),
        *project.answers,
        *slides.exclude(stain="").values_list("stain", flat=True).distinct(),
    ]
    return NameMatcher(typed, ordinary_words)
