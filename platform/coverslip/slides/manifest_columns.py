"""What each column of a manifest is used for: as the user has chosen, or else by its title and its cells."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.slides import manifest_titles as titles
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest import name_key, stated
from coverslip.slides.manifest_tables import ManifestTable
from coverslip.stats import spelling
from coverslip.tables.cells import title_key
from coverslip.wording import listed

USES = {
    "file": "File",
    "folder": "Folder of the file",
    "case": "Case (patient)",
    "name": "Patient's name: the case gets a code",
    "label": "Label",
    "split": "Split",
    "lab": "Laboratory",
    "scanner": "Scanner",
    "stain": "Stain",
    "mpp": "Pixel size in µm",
    "plane": "Focal plane",
    "stack": "Focal stack",
    "keep": "Keep with the case",
    "private": "Keep with the case, for admins only",
    "skip": "Leave out",
}
FURTHER_USES = ("keep", "private", "skip")
REPEATABLE_USES = ("name", *FURTHER_USES)
SMALL_NUMBER = re.compile(r"[<>]?-?\d{1,3}([.,]\d+)?%?")
EXAMPLES = 3


@dataclass(frozen=True)
class Column:
    title: str
    use: str
    examples: list[str]
    is_unclear: bool = False


class ColumnReader:
    """Gives each column a use. `questions` has what it could not decide; a choice for that column answers it."""

    def __init__(self, table: ManifestTable, chosen: Mapping[str, str], answers: Sequence[str]) -> None:
        self._table = table
        self._answers = answers
        chosen_by_key = {title_key(title): use for title, use in chosen.items()}
        self._uses = {title: chosen_by_key.get(title_key(title), "") for title in table.titles}
        self._unclear_titles: set[str] = set()
        self.questions: list[str] = []

    def read(self, index: FileIndex, *, needs_files: bool, private_titles: Collection[str] = ()) -> list[Column]:
        """`private_titles` are the keys of the columns that earlier imports have kept for admins only."""
        for use, known_titles in titles.OTHER_TITLES.items():
            self._take(use, self._titled(known_titles))
        self._find_file(index, needs_files)
        self._find_case()
        self._find_label()
        self._check_repeats()
        if needs_files and self._has("file"):
            self._ask_for_case()
            self._ask_about_shared_identifiers()
        columns = []
        for title, use in self._uses.items():
            values = self._values(title)
            further_use = "private" if title_key(title) in private_titles else _further_use(title, values)
            columns.append(Column(title, use or further_use, values[:EXAMPLES], title in self._unclear_titles))
        return columns

    def _take(self, use: str, candidates: Sequence[str]) -> None:
        if candidates and not self._has(use):
            self._uses[candidates[0]] = use

    def _ask(self, question: str, about: Sequence[str]) -> None:
        self.questions.append(question)
        self._unclear_titles.update(about)

    def _has(self, use: str) -> bool:
        return use in self._uses.values()

    def _free(self) -> list[str]:
        return [title for title, use in self._uses.items() if not use]

    def _titled(self, known_titles: Sequence[str]) -> list[str]:
        """The columns without a use that have one of the titles, in the order of those."""
        by_key = {title_key(title): title for title in self._free()}
        return [by_key[key] for key in map(title_key, known_titles) if key in by_key]

    def _matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [title for title in self._free() if pattern.fullmatch(title_key(title))]

    def _values(self, title: str) -> list[str]:
        return list(filter(stated, dict.fromkeys(self._table.cells(title))))

    def _find_file(self, index: FileIndex, needs_files: bool) -> None:
        """The column with a file's title that names most files. If none names any, it may be any column that does."""
        counts = {title: _count_files(index, self._values(title)) for title in self._titled(titles.FILE_TITLES)}
        if not any(counts.values()):
            of_cases = [*self._matching(titles.PATIENT), *self._matching(titles.CASE)]
            for title in self._free():
                names = [value for value in self._values(title) if len(value) > 2 or not value.isdecimal()]
                count = _count_files(index, names)  # a row's number or an age may be a file's name by chance
                if count and (needs_files or title not in of_cases):
                    counts[title] = count
        self._take("file", sorted(counts, key=lambda title: -counts[title]))

    def _find_case(self) -> None:
        if self._has("case") or self._has("name"):
            return
        patients = self._matching(titles.PATIENT)
        names = titles.name_titles(filter(self._values, self._free()))
        candidates = [*self._titled(titles.CASE_TITLES), *patients, *self._matching(titles.CASE)]
        if not names:
            candidates += self._matching(titles.SPECIMEN)
        self._take("case", [title for title in candidates if self._values(title)] or candidates)
        case = next((title for title in candidates if self._uses[title] == "case"), None)
        if case is None:
            self._uses |= dict.fromkeys(names, "name")
        elif case not in patients:
            self._ask_if_coarser(case, patients[:1] or names)

    def _ask_if_coarser(self, case: str, patient_titles: Sequence[str]) -> None:
        """A laboratory's case is often one biopsy. One patient's biopsies must not end up in two splits."""
        cases_by_patient = defaultdict(set)
        for _, cells in self._table.rows:
            patient = tuple(name_key(stated(cells[title])) for title in patient_titles)
            if any(patient) and stated(cells[case]):
                cases_by_patient[patient].add(name_key(cells[case]))
        if any(len(cases) > 1 for cases in cases_by_patient.values()):
            self._uses[case] = ""
            cause = f"One '{patient_titles[0]}' has several values of '{case}', but here a case is a patient."
            self._ask(f"{cause} Say which column is the case.", [case, *patient_titles])

    def _find_label(self) -> None:
        if not self._answers:  # a diagnosis is then a further column
            return
        self._take("label", self._titled(titles.LABEL_TITLES))
        if self._has("label"):
            return
        diagnoses = [title for title in self._matching(titles.DIAGNOSIS) if self._values(title)]
        with_answers = [title for title in self._free() if self._holds_answers(title)]
        candidates = diagnoses or [title for title in with_answers if titles.RESULT.fullmatch(title_key(title))]
        unclear = [title for title in with_answers if not titles.CLINICAL.fullmatch(title_key(title))]
        if len(candidates) == 1 and not titles.SUSPICION.search(title_key(candidates[0])):
            self._take("label", candidates)
        elif candidates or unclear:
            quoted = " or ".join(f"'{title}'" for title in candidates or unclear)
            self._ask(f"The label may be in {quoted}. Say if it is the label, or only kept.", candidates or unclear)

    def _holds_answers(self, title: str) -> bool:
        keys = set(map(spelling.key, self._values(title)))
        return bool(keys) and keys <= set(map(spelling.key, self._answers))

    def _ask_for_case(self) -> None:
        """A column that is not understood may name the patients, if the table says little else."""
        if set(self._uses.values()) - {"", "file", "folder", "label"}:
            return
        diagnoses = [*self._titled(titles.LABEL_TITLES), *self._matching(titles.DIAGNOSIS)] if not self._answers else []
        unknown = [title for title in self._free() if title not in diagnoses and self._may_name_patients(title)]
        label = next((title for title, use in self._uses.items() if use == "label"), "")
        if label:
            unknown = [title for title in unknown if self._has_repeats(title)]
        if unknown and title_key(label) not in titles.LABEL_TITLES:
            self._ask(f"No column is named 'case'. Say what these are: {listed(unknown, 20)}.", unknown)

    def _ask_about_shared_identifiers(self) -> None:
        """Rows that share a number or a date of birth may be one patient's, whatever the column is called."""
        if self._has("case") or self._has("name") or self.questions:
            return
        identifiers = [title for title in self._free() if titles.IDENTITY.search(title_key(title))]
        shared = [title for title in identifiers if self._has_repeats(title) and len(self._values(title)) > 1]
        if shared:
            cause = f"No column is named 'case', but several slides have the same '{shared[0]}'."
            self._ask(f"{cause} Say if it is the patient, or only kept.", shared)

    def _may_name_patients(self, title: str) -> bool:
        keys = set(map(spelling.key, self._values(title)))
        if titles.CLINICAL.fullmatch(title_key(title)) or keys <= spelling.YES_OR_NO:
            return False
        is_numbering = all(map(str.isdecimal, keys)) and self._has_repeats(title)
        return is_numbering or _further_use(title, self._values(title)) == "private"

    def _has_repeats(self, title: str) -> bool:
        return len(self._values(title)) < len(list(filter(stated, self._table.cells(title))))

    def _check_repeats(self) -> None:
        for use in USES:
            used = [title for title in self._uses if self._uses[title] == use]
            if use in REPEATABLE_USES or not used:
                continue
            if len(used) > 1:
                self.questions.append(f"Both '{used[0]}' and '{used[1]}' are chosen as the {use}. Choose one.")
            elif self._uses.get(f"{used[0]} (2)") == "":
                second = f"{used[0]} (2)"
                self._ask(f"There are two columns named '{used[0]}'. Say what '{second}' is.", [second])


def _count_files(index: FileIndex, cells: Sequence[str]) -> int:
    """A cell that fits several files counts as one, so a column of paths wins over one of names."""
    files: set[Path] = set()
    for found in index.find_all(cells):
        files.update(found[:1])
    return len(files)


def _further_use(title: str, values: Sequence[str]) -> str:
    """A column is open to annotators only if it plainly identifies nobody. Free text and dates may."""
    key = title_key(title)
    if titles.CLINICAL.fullmatch(key):
        return "keep"
    if titles.IDENTITY.search(key):
        return "private"
    keys = set(map(spelling.key, values)) - spelling.YES_OR_NO
    return "keep" if all(map(SMALL_NUMBER.fullmatch, keys)) else "private"
