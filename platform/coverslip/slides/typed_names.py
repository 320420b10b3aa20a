"""Puts references in place of the names of slides and cases that somebody has typed, before the text is stored."""

import re
from pathlib import PurePath

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.references import case_reference, slide_reference
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher, spellings
from coverslip.slides.names import ANY_SPELLING, shown_name

NONCHARACTER = re.compile("[\ufdd0-\ufdef]")  # they mark references and mentions, which nobody may type


def without_marks(text: str) -> str:
    """The typed text, stripped, and sure to hold no reference."""
    text = NONCHARACTER.sub("", text).strip()
    forged = ANY_SPELLING.search(text)
    if forged:
        raise CoverslipError(f"The text has a code that Coverslip keeps for itself, at character {forged.start() + 1}.")
    return text


def with_references(text: str, project: Project, author: User) -> str:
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
    return NameMatcher(typed, ordinary_words).replace(text)
