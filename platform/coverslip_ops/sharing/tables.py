"""The tables and the covering note of an export. An import takes `manifest.csv`, and passes over the other two."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.template.loader import render_to_string

from annotations.labels.answers import case_label
from annotations.labels.models import Label
from coverslip.projects.models import Case, Project
from coverslip.slides.models import DISPUTED, CaseDetail, Slide
from coverslip.tables.cells import title_key
from coverslip.tables.writer import save_table
from coverslip_ops.sharing.choices import chosen_columns
from coverslip_ops.sharing.jobs import SharingArguments
from coverslip_ops.sharing.key import code_for, rater_code

SLIDE_HEADER = ["file", "case", "label", "stain", "mpp"]
CASE_HEADER = ["case", "slide_count", "label"]
FACTS_HEADER = ["split", "lab", "scanner"]


class SharedTables:
    """`files` has the name of each slide's new file, in the order of their pseudonyms."""

    def __init__(self, project: Project, files: Mapping[Slide, str], arguments: SharingArguments) -> None:
        self._project = project
        self._files = files
        self._arguments = arguments
        self._columns = chosen_columns(project, arguments["columns"])
        self._details: dict[tuple[int, str], str] = {}
        shareable = CaseDetail.objects.filter(slide__project=project, private=False)
        for slide_id, title, value in shareable.values_list("slide", "title", "value"):
            self._details[slide_id, title_key(title)] = value

    def write(self, folder: Path) -> None:
        facts_header = [*FACTS_HEADER, *(_free_title(column.title) for column in self._columns)]
        self._save(folder / "manifest.csv", [*SLIDE_HEADER, *facts_header], self._slide_rows())
        self._save(folder / "by-case.csv", [*CASE_HEADER, *facts_header], self._case_rows())
        if self._project.makes_calls:
            self._save(folder / "by-rater.csv", ["file", "case", "rater", "label", "saw_model"], self._label_rows())
        context = {
            "project": self._project,
            "classes": self._project.classes.values_list("name", flat=True),
            "slide_count": len(self._files),
        }
        (folder / "README.md").write_text(render_to_string("sharing/readme.md", context), encoding="utf-8")

    def _save(self, path: Path, header: list[str], rows: list[list[Any]]) -> None:
        """A project without labels gets no column for them."""
        if not self._project.makes_calls:
            place = header.index("label")
            for line in (header, *rows):
                del line[place]
        save_table(path, header, rows)

    def _slide_rows(self) -> list[list[Any]]:
        rows = []
        for slide, file in self._files.items():
            label = "" if slide.label == DISPUTED else slide.label
            rows.append([file, slide.case.pseudonym, label, slide.stain, slide.mpp, *self._facts(slide.case, [slide])])
        return rows

    def _case_rows(self) -> list[list[Any]]:
        slides_by_case = defaultdict(list)
        for slide in self._files:
            slides_by_case[slide.case].append(slide)
        rows = []
        for case, slides in slides_by_case.items():
            label = case_label(slide.label for slide in slides)
            rows.append([case.pseudonym, len(slides), label, *self._facts(case, slides)])
        return rows

    def _label_rows(self) -> list[list[Any]]:
        slides = {slide.pk: slide for slide in self._files}
        labels = Label.objects.filter(slide__project=self._project, shape=None, current=True, approved=True)
        rows = []
        for label in labels.exclude(answer=""):
            slide = slides.get(label.slide_id)
            if slide:
                rater = rater_code(self._project, label.author_id)
                rows.append([self._files[slide], slide.case.pseudonym, rater, label.answer, int(label.assisted)])
        return sorted(rows)

    def _facts(self, case: Case, slides: list[Slide]) -> list[str]:
        """The cells under `FACTS_HEADER` and the further columns."""
        lab = case.lab if self._arguments["lab_names"] else code_for(self._project, "Lab", case.lab)
        scanner = case.scanner
        if not self._arguments["scanner_names"]:
            scanner = code_for(self._project, "Scanner", scanner)
        cells = [case.split, lab, scanner]
        for column in self._columns:
            values = dict.fromkeys(self._details.get((slide.pk, title_key(column.title))) for slide in slides)
            cells.append(" / ".join(filter(None, values)))
        return cells


def _free_title(title: str) -> str:
    taken = map(title_key, [*SLIDE_HEADER, *CASE_HEADER, *FACTS_HEADER])
    return f"further {title}" if title_key(title) in taken else title
