"""The sections of a model report, in the order of a paper."""

from dataclasses import dataclass, field, replace

from coverslip.charts.line_chart import line_plot
from coverslip.charts.svg import Figure
from coverslip.records import to_json
from coverslip.slides.names import with_pseudonyms
from training.evaluation import presentation
from training.evaluation.grouping import COLUMN
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import Breakdown
from training.methods.results import Chart, Evaluation, Table
from training.model_report.annotation_counts import AnnotationCounts
from training.model_report.annotation_tables import annotation_tables
from training.model_report.checklist import checklist_items, checklist_table
from training.model_report.cohort import SPLIT_TITLES, Cohort
from training.model_report.cohort_tables import cohort_tables
from training.model_report.flow import case_flow, flow_figure, flow_table
from training.model_report.methods_paragraph import methods_paragraphs, settings_table, written_day
from training.model_report.result_tables import metric_table, wrong_slides_table

METHODS = "Methods"
SUBGROUP_NOTE = "Brackets hold the 95% interval and the cases. Among many subgroups, some differ by chance alone."


@dataclass(frozen=True)
class Picture:
    url: str
    caption: str


@dataclass
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    further_tables: list[Table] = field(default_factory=list)
    """They are for looking things up, and start closed."""

    def __post_init__(self) -> None:
        self.tables = [table for table in self.tables if table.rows]
        self.further_tables = [table for table in self.further_tables if table.rows]

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.figures or self.tables or self.pictures)


def build_sections(cohort: Cohort, counts: AnnotationCounts, looks: int) -> list[Section]:
    """Those that have anything to show. Their text may still hold references."""
    flow = case_flow(cohort)
    left_out = [presentation.left_out_table(cohort.stored)] if cohort.stored else []
    of_cohort = cohort_tables(cohort)
    sections = [
        Section("Flow of cases", figures=[flow_figure(flow)], tables=[flow_table(flow), *left_out]),
        Section("Cohort", tables=of_cohort),
        Section("Annotations", tables=annotation_tables(cohort, counts)),
        *(_results(cohort.stored) if cohort.stored else ()),
        Section("Other results", tables=_other_results(cohort)),
        Section(METHODS, methods_paragraphs(cohort, counts, looks), further_tables=[settings_table(cohort)]),
        _checklist(cohort, has_columns=bool(of_cohort and of_cohort[-1].rows)),
    ]
    return list(filter(None, sections))


def _results(stored: VersionEvaluation) -> list[Section]:
    evaluation = stored.evaluation
    metrics = [metric_table(group.title, group.note, group.metrics) for group in presentation.sections(stored)]
    pooled = [table for table in evaluation.tables if not table.by_case]
    by_case = [table for table in evaluation.tables if table.by_case]
    title = f"{SPLIT_TITLES[stored.split]} results"
    return [
        Section(title, figures=list(map(_figure, evaluation.charts)), tables=[*metrics, *pooled]),
        _subgroups(stored),
        _errors(stored, evaluation, by_case),
    ]


def _subgroups(stored: VersionEvaluation) -> Section:
    section = Section("Results by subgroup")
    for breakdown in map(_without_single_cases, stored.breakdowns):
        if not breakdown.subgroups:
            section.paragraphs.append(f"{breakdown.title}: {breakdown.note}")
        elif len(breakdown.subgroups[0].slide_ids) == len(stored.snapshot.slides):
            section.paragraphs.append(f"{breakdown.title}: all slides have {breakdown.subgroups[0].name}.")
        else:
            noted = replace(breakdown, note=f"{SUBGROUP_NOTE} {breakdown.note}".strip())
            section.tables.append(presentation.breakdown_table(noted, stored))
            in_full = presentation.full_breakdown_table(noted, stored)
            section.further_tables.append(replace(in_full, title=f"{in_full.title}, all figures"))
            for chart in presentation.breakdown_charts(breakdown, stored):
                section.figures.append(_figure(replace(chart, title=f"{chart.title}: {breakdown.title}")))
    return section


def _without_single_cases(breakdown: Breakdown) -> Breakdown:
    """A column's value that only one case has, such as a remark, could tell who the patient is."""
    shared = [subgroup for subgroup in breakdown.subgroups if subgroup.cases > 1]
    if not breakdown.key.startswith(COLUMN) or shared == breakdown.subgroups:
        return breakdown
    note = f"{breakdown.note} Values that only one case has are left out.".strip()
    return replace(breakdown, subgroups=shared, note=note)


def _figure(chart: Chart) -> Figure:
    shown = with_pseudonyms(to_json(chart))
    return Figure(line_plot(shown), shown["note"])


def _errors(stored: VersionEvaluation, evaluation: Evaluation, by_case: list[Table]) -> Section:
    urls = {picture.name: picture.data_url for picture in stored.pictures.all()}
    pictures = []
    for mistake in evaluation.mistakes:
        if mistake.picture in urls:
            caption = f"{mistake.heading}: {mistake.caption}" if mistake.heading else mistake.caption
            pictures.append(Picture(urls[mistake.picture], caption))
    key = ["The pictures show the worst errors. Yellow is the annotation, and cyan the model."] if pictures else []
    return Section("Errors", key, tables=[wrong_slides_table(stored), *by_case], pictures=pictures)


def _other_results(cohort: Cohort) -> list[Table]:
    version = cohort.version
    note = "These cases helped to make or choose the version, so the figures flatter it."
    tables = [metric_table("Figures on the validation cases", note, version.evaluation.metrics)]
    if origin := version.card.origin:
        note = "They are from the model's file, and were measured on that project's validation cases."
        tables.append(metric_table(f"Figures in the project {origin.project}", note, origin.metrics))
    alike = cohort.project.cross_validations.filter(done=True, method=version.card.method)
    tried = alike.filter(request__preset=version.card.preset).defer("snapshot", "guesses").first()
    if tried:
        note = (
            "Not of this version, but of throw-away models with its method and preset, on the labels of "
            f"{written_day(tried.job.created_at)}. {' '.join(dict.fromkeys(tried.parts.values()))}"
        )
        tables.append(metric_table(str(tried), note, tried.evaluation.metrics))
    return tables


def _checklist(cohort: Cohort, *, has_columns: bool) -> Section:
    has = {
        "training": not cohort.imported,
        "test": cohort.test,
        "labels": cohort.test and cohort.test.calls,
        "columns": has_columns,
        "external": cohort.new_labs,
    }
    items = checklist_items([need for need, met in has.items() if met])
    hers = [item.topic.lower() for item in items if not item.where]
    in_part = sum(bool(item.where and item.yours) for item in items)
    in_full = len(items) - len(hers) - in_part
    lead = (
        f"Of CLAIM's {len(items)} items, this report answers {in_full} in full and {in_part} in part. "
        f"The last column says what to add. These are yours alone: {'; '.join(hers)}."
    )
    return Section("What only you can fill in", [lead], tables=[checklist_table(items)])
