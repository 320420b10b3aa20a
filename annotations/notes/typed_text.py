"""Turning what somebody has typed into a note's body, which holds ids in place of people, slides and cases."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from annotations.notes.models import MENTION
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import team_of
from coverslip.projects.models import Project
from coverslip.slides.typed_names import with_references, without_marks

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
    text = without_marks(text)
    if not text:
        raise CoverslipError("The note is empty.")
    people = _people_by_name(list(team_of(project)), earlier)
    text, mentioned = _mark_mentions(text, people)
    body = with_references(text, project, author)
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
