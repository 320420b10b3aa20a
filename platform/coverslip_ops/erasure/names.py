"""Taking the names of an erased case and its slides out of stored text and JSON."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from django.conf import settings

from coverslip.projects.models import Project, Split
from coverslip.slides.manifest import name_key
from coverslip_ops.erasure.target import Target

NOT_PROSE = {"key", "title", "picture", "style", "outcome", "download", "format", "pages", "part", "piece", "meanings"}
BY_CASE, FILE_LISTS = ("counts", "cases"), ("paths", "objects", "only")
# What files, and so their cases, are often called. Sentences are full of these words, and they identify nobody.
ORDINARY = """
    all and annotation archive background batch blank calibration call capture case cell check class control copy count
    crop data default demo empty error example export field file film finding first focus folder frame image import
    label last left mask model nail negative new no none normal not object old one original other outline output
    overlay overview patient photo picture pixel plane positive prediction preview project reader reference region
    result right round sample scan score second section shape slide smear snapshot specimen stack stain study table
    test the thumbnail tile tissue train training two unknown untitled upload validation version
""".split()  # noqa: SIM905
LIKE_ANY_WORD = re.compile(rf"\d{{1,3}}|.|(?:{'|'.join(ORDINARY)})(?:e?s)?", re.IGNORECASE)


class Names:
    """Finds them as whole words. Where the name of something that stays holds one of them, that name wins."""

    def __init__(self, project: Project, target: Target) -> None:
        self._target, self._cases = target, set(map(name_key, target.case_names))
        erased = {*target.case_names, *_with_stems(target.slide_names)}
        keys = set(map(name_key, erased))
        others = [
            *_with_stems(project.slides.values_list("name", flat=True)),
            *project.cases.values_list("name", flat=True),
            *project.classes.values_list("name", flat=True),
            *project.answers,
            *Split.values,
            str(settings.HOME),
        ]
        staying = {name for name in others if any(key in name_key(name) for key in keys)}
        self._staying = set(map(name_key, staying))
        spellings = {unicodedata.normalize(form, each) for each in erased | staying for form in ("NFC", "NFD")}
        choices = "|".join(map(_pattern_of, sorted(spellings, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,])(?:{choices})(?![^\W_])", re.IGNORECASE)

    def text(self, text: str) -> str:
        stand_in = self._target.stand_in
        parts = (self._pattern.sub(self._replacement, part) for part in text.split(stand_in))
        return stand_in.join(parts)

    def _replacement(self, match: re.Match[str]) -> str:
        return match[0] if name_key(match[0]) in self._staying else self._target.stand_in

    def occur_in(self, text: str) -> bool:
        return self.text(text) != text

    def is_case(self, name: str) -> bool:
        return name_key(name) in self._cases

    def document(self, value: Any, key: str = "") -> Any:
        """An evaluation, a gate, or a job's arguments or result, without what is about them."""
        if key in NOT_PROSE:
            return value
        if isinstance(value, list):
            return [self.document(each, key) for each in value if not self._is_about(each, key)]
        if not isinstance(value, dict):
            return self.text(value) if isinstance(value, str) else value
        if value.get("by_case") is True:
            rows = [row for row in value["rows"] if not self.is_case(row[0]) and row[1] not in self._target.slide_names]
            value = value | {"rows": rows}
        kept = (name for name in value if not (key in BY_CASE and self.is_case(name)))
        return {name: self.document(value[name], name) for name in kept}

    def _is_about(self, item: Any, key: str) -> bool:
        if key == "mistakes":  # a synthetic example also shows a second slide, which only its caption names
            named = {*self._pattern.findall(item["caption"]), *re.findall(r"\w+", item["caption"])}
            return bool(named.intersection(self._target.slide_names)) or item["slide_id"] in self._target.slides
        if key == "worse":
            return self.is_case(item["case"])
        row = item[-1] if key == "rows" and isinstance(item, list) and item else item
        if key == "rows" and isinstance(row, dict):  # of a manifest, with or without the number of its line
            return self.is_case(row["case"]) or self.occur_in(row["file"])
        return key in FILE_LISTS and isinstance(item, str) and self.occur_in(item)


def _with_stems(file_names: Iterable[str]) -> set[str]:
    """Annotation files, masks and exports go by a slide's stem."""
    return {each for name in file_names for each in (name, PurePath(name).stem)}


def _pattern_of(name: str) -> str:
    """A name such as 7 or "slide" counts only where it is plainly a case's, or the whole of a file's."""
    literal, whole = re.escape(name), r"(?<![-_.])"
    if LIKE_ANY_WORD.fullmatch(name):
        return rf"(?<=case ){literal}|{whole}{literal}(?=\.[a-z]{{2}})"
    return whole + literal if LIKE_ANY_WORD.fullmatch(PurePath(name).stem) else literal
