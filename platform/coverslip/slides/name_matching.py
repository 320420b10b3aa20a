"""Finds the names of slides and cases in text that has no references: what people typed, and what 0.1.0 stored."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PurePath

from coverslip.references import START
from coverslip.slides.manifest import name_key

# What files, and so their cases, are often called. Sentences are full of these words, and they identify nobody.
ORDINARY_WORDS = """
    all and annotation archive background batch blank calibration call capture case cell check class control copy count
    crop data default demo empty error example export field file film finding first focus folder frame image import
    label last left mask model nail negative new no none normal not object old one original other outline output
    overlay overview patient photo picture pixel plane positive prediction preview project reader reference region
    result right round sample scan score second section shape slide smear snapshot specimen stack stain study table
    test the thumbnail tile tissue train training two unknown untitled upload validation version
""".split()  # noqa: SIM905
LIKE_ANY_WORD = re.compile(rf"\d{{1,3}}|.|(?:{'|'.join(ORDINARY_WORDS)})(?:e?s)?", re.IGNORECASE)
GAP_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_]{2})[\s_.,-]+(?=[^\W\d_]{2})")
GAPS = (" ", "_", "-", ".", ",", ", ", ",_", "")
UMLAUTS_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue", "ß": "ss"})


def spellings(names: Iterable[str]) -> list[str]:
    """Each name, also as file names spell it: Anna Müller as Anna_Mueller, AnnaMuller or "Müller, Anna"."""
    found = []
    for name in names:
        composed = unicodedata.normalize("NFC", name)
        found.append(name)
        for lettering in dict.fromkeys([composed, composed.translate(UMLAUTS_SPELT_OUT), _without_accents(name)]):
            found += _arrangements(lettering)
    return list(dict.fromkeys(found))


def _without_accents(name: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", name) if not unicodedata.combining(letter))


def _arrangements(name: str) -> list[str]:
    """With any gap between its words, and with the surname first. Codes such as P7-2 and file names stay."""
    words = GAP_BETWEEN_WORDS.split(name)
    if len(words) == 1 or PurePath(name).suffix.islower():
        return [name]
    orders = [words]
    if all(map(str.isalpha, words)):
        orders += [[words[-1], *words[:-1]], [*words[1:], words[0]]]
    arrangements = [name]
    for order in orders:
        arrangements += [gap.join(order) for gap in GAPS]
    return arrangements


class NameMatcher:
    """Finds the names in `replacements` as whole words. Where one of the `other_names` holds one, the other wins."""

    def __init__(self, replacements: Mapping[str, str], other_names: Iterable[str]) -> None:
        self._names = list(replacements)
        self._replacements = {name_key(name): replacement for name, replacement in replacements.items()}
        for name in other_names:
            other_key = name_key(name)
            self._replacements.pop(other_key, None)
            if any(key in other_key for key in self._replacements):
                self._names.append(name)

    def replace(self, text: str) -> str:
        if not (text and self._replacements):
            return text
        return self._pattern.sub(lambda match: self._replacements.get(name_key(match[0]), match[0]), text)

    def is_one_of_them(self, name: str) -> bool:
        return name_key(name) in self._replacements

    def occurs_in(self, text: str) -> bool:
        return self.replace(text) != text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = set()
        for name in self._names:
            forms.add(unicodedata.normalize("NFC", name))
            forms.add(unicodedata.normalize("NFD", name))
        choices = "|".join(map(_name_pattern, sorted(forms, key=len, reverse=True)))
        outside_references = f"(?<!{START})(?<!{START}case:)(?<!{START}slide:)"
        return re.compile(rf"(?<![^\W_])(?<!\d[.,]){outside_references}(?:{choices})(?![^\W_])", re.IGNORECASE)


def _name_pattern(name: str) -> str:
    """A name such as 7 or "slide" counts only where it is plainly a case's, or the whole of a file's."""
    literal = re.escape(name)
    start_of_file_name = r"(?<![-_.])"
    if LIKE_ANY_WORD.fullmatch(name):
        return rf"(?<=case ){literal}|{start_of_file_name}{literal}(?=\.[a-z]{{2}})"
    if LIKE_ANY_WORD.fullmatch(PurePath(name).stem):
        return start_of_file_name + literal
    return literal
