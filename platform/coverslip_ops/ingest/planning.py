"""Plans an import: chooses its tables, and pairs their rows with its files or with the project's slides."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.projects.models import Project
from coverslip.slides import manifest_titles as titles
from coverslip.slides.case_details import CaseCodes, private_titles
from coverslip.slides.embargoes import slides_open_to
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_columns import ColumnReader
from coverslip.slides.manifest_plan import CHOICE_ADVICE, Plan, Planner
from coverslip.slides.manifest_tables import HEADER_TITLES, ManifestTable, read_below, read_manifest_table
from coverslip.slides.models import Slide
from coverslip.tables.cells import title_key
from coverslip.tables.table import MissingHeader
from coverslip.wording import listed
from coverslip_ops.ingest.listing import MANIFEST_NAME, Listing, TableFile

NO_MANIFEST_ADVICE = "If it is no manifest, leave the tables out in the preview, or with --no-manifest."


def plan_slide_import(
    project: Project, listing: Listing, manifest: Path | None, choices: Choices, *, files_to_come: bool = False
) -> Plan:
    """A `manifest` is the only table that counts. Without one, every table that is about the files does.

    With `files_to_come`, as in a watched folder, a table may name none of the files yet.
    """
    index = FileIndex(listing.sources())
    chooser = _TableChooser(index, project.answers, choices)
    found = [file for file in listing.tables if manifest is None or file.path != manifest.absolute()]
    if manifest:
        chooser.take(TableFile(manifest.absolute(), manifest.name))
    if manifest or choices.no_manifest:
        chooser.left_out = [file.name for file in found]
    else:
        chooser.consider(found)
    plan = Planner(index, project.answers, choices, private_titles=private_titles(project)).plan(chooser.tables)
    plan.questions[:0] = chooser.questions
    if not plan.questions and index.paths and not files_to_come:
        plan.questions += _tables_without_files(plan)
    plan.table_notes = chooser.notes()
    _check_patient_names(project, plan)
    return plan


def plan_label_import(project: Project, path: Path, choices: Choices, by: User | None) -> Plan:
    slides = slides_open_to(by, project).select_related("case")
    index = FileIndex(Source(slide_path(slide)) for slide in slides)
    planner = Planner(index, project.answers, choices, by_case=True, private_titles=private_titles(project))
    plan = planner.plan([read_manifest_table(path)])
    _check_patient_names(project, plan)
    return plan


def _check_patient_names(project: Project, plan: Plan) -> None:
    codes = CaseCodes(project)
    for planned in plan.rows:
        try:
            codes.without_name(planned.row)
        except CoverslipError as error:
            planned.problem = str(error)


def slide_path(slide: Slide) -> Path:
    """Stands for a slide's file where rows are matched, so that the case tells slides of one name apart."""
    return Path(str(slide.pk), slide.case.name.replace("/", "-"), slide.name)


def _tables_without_files(plan: Plan) -> list[str]:
    """A table that names none of the files has been misunderstood, or is the wrong one."""
    questions = []
    for name in plan.columns:
        rows = [row for row in plan.rows if row.table == name]
        if not any(row.file or row.problem for row in rows):
            wanted = listed(row.subject for row in rows)
            questions.append(f"{name} names none of the files, but {wanted}. {CHOICE_ADVICE}")
    return questions


@dataclass
class _TableChooser:
    """Tells manifests from the other tables that lie among slides, such as measurements."""

    index: FileIndex
    answers: Sequence[str]
    choices: Choices
    tables: list[ManifestTable] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _found: list[str] = field(default_factory=list)

    def take(self, file: TableFile) -> None:
        try:
            self.tables.append(file.read(read_manifest_table))
        except CoverslipError as error:
            self.questions.append(str(error))

    def consider(self, files: list[TableFile]) -> None:
        for file in files:
            try:
                table = self._read_if_manifest(file)
            except CoverslipError as error:
                self.questions.append(f"{error} {NO_MANIFEST_ADVICE}")
                continue
            if table is None:
                self.left_out.append(file.name)
            elif table.name in self._found:
                self.questions.append(f"Two tables are named {table.name}. Import their folders one at a time.")
            else:
                self.tables.append(table)
                self._found.append(table.name)

    def notes(self) -> list[str]:
        notes = []
        if self._found:
            notes.append(f"Taken as the manifest: {listed(self._found, 20)}.")
        if self.left_out:
            notes.append(f"Not taken as a manifest: {listed(self.left_out, 20)}.")
        return notes

    def _read_if_manifest(self, file: TableFile) -> ManifestTable | None:
        is_named_so = bool(MANIFEST_NAME.search(file.path.stem))
        table = None
        with suppress(MissingHeader):
            table = file.read(partial(read_below, header_titles=HEADER_TITLES))
        if table is None:
            with suppress(CoverslipError):  # with none of the usual titles, it may be any instrument's log
                table = file.read(read_manifest_table)
        if table is None or any(titles.NOT_OF_A_MANIFEST.fullmatch(title_key(title)) for title in table.titles):
            return None
        columns = ColumnReader(table, self.choices.columns, self.answers).read(self.index, needs_files=True)
        title_by_use = {column.use: column.title for column in columns}
        says_who_or_what = bool(title_by_use.keys() & {"case", "name", "label"})
        if "file" not in title_by_use:
            return table if is_named_so and says_who_or_what else None
        names_a_file = any(self.index.find_all(table.cells(title_by_use["file"])))
        return table if names_a_file or says_who_or_what else None
