"""The flow of cases, in which each case is either used in one way or excluded for one reason."""

import textwrap
from collections import Counter
from dataclasses import dataclass

from coverslip.charts.svg import Drawing, Figure
from coverslip.projects.models import Split
from coverslip.wording import counted
from training.evaluation.records import REASONS, WHOLE_SLIDE_REASONS
from training.methods.results import Table
from training.model_report.cohort import SPLIT_TITLES, Cohort, case_ids

TITLE = "Flow of cases"
HELD_OUT_HERE = "Held out to check it after import"
NOT_LABELLED = "Not yet labelled or annotated when the version was trained"
NOT_NEEDED = "Not needed to check the imported version"
NOT_USABLE = "Labelled, but with nothing that this method uses"
NOT_SCORED = "Test case that is not scored in this report"

WIDTH = 760
MARGIN = 12
LINE_HEIGHT = 17
GAP = 26
TRUNK_X = 190
EXCLUDED_X = 300
LETTER_WIDTH = 6.4


@dataclass(frozen=True)
class Flow:
    used: dict[str, int]
    excluded: Counter[str]

    @property
    def included(self) -> int:
        return sum(self.used.values())

    @property
    def total(self) -> int:
        return self.included + self.excluded.total()


def case_flow(cohort: Cohort) -> Flow:
    """Of the cases that were in the project when the version was made or, if it was, tested."""
    used = {SPLIT_TITLES[split]: len(case_ids(slides)) for split, slides in cohort.splits.items()}
    placed_slides = {slide.id for slide in cohort.slides}
    recorded_reasons = _recorded_reasons(cohort)
    seen_slides = set(cohort.version.card.seen_slides)
    other_reason = NOT_LABELLED if cohort.version.round else NOT_NEEDED
    excluded = Counter[str]()
    for (_, split), slide_ids in _slides_by_case(cohort).items():
        if slide_ids & placed_slides:
            continue
        reasons = [recorded_reasons[pk] for pk in sorted(slide_ids) if pk in recorded_reasons]
        if slide_ids & seen_slides:
            used[HELD_OUT_HERE] = used.get(HELD_OUT_HERE, 0) + 1
        elif reasons:
            excluded[reasons[0]] += 1
        else:
            excluded[NOT_SCORED if split == Split.TEST else other_reason] += 1
    return Flow(used, excluded)


def _slides_by_case(cohort: Cohort) -> dict[tuple[int, str], set[int]]:
    """Slides stand for their cases, since cases can be joined or corrected afterwards."""
    version = cohort.version
    until = version.round.job.created_at if version.round else version.created_at
    if cohort.test:
        until = cohort.test.created_at
    seen_slides = set(version.card.seen_slides)
    slides: dict[tuple[int, str], set[int]] = {}
    for pk, case_id, split, created_at in cohort.project.slides.values_list("pk", "case", "case__split", "created_at"):
        if created_at <= until or pk in seen_slides:
            slides.setdefault((case_id, split), set()).add(pk)
    return slides


def _recorded_reasons(cohort: Cohort) -> dict[int, str]:
    """Why a slide is not used, by its id, as far as the round or the evaluation has recorded that."""
    reasons = {}
    if cohort.version.round:
        reasons = {entry.id: NOT_USABLE for entry in cohort.version.round.snapshot.slides}
    for entry in cohort.test.left_out if cohort.test else ():
        if entry.reason in WHOLE_SLIDE_REASONS:
            reasons[entry.slide_id] = f"Test case left out. {REASONS[entry.reason].removesuffix('.')}"
    return reasons


def flow_table(flow: Flow) -> Table:
    rows: list[list[object]] = [["In the project", "", flow.total], ["Excluded", "", flow.excluded.total()]]
    rows += [["", reason, count] for reason, count in flow.excluded.most_common()]
    rows.append(["Included", "", flow.included])
    rows += [["", use, count] for use, count in flow.used.items()]
    note = "Each case counts once. Cases that were never imported, or have been erased, are not counted."
    return Table(TITLE, note, ["Step", "Of these", "Cases"], rows)


def flow_figure(flow: Flow) -> Figure:
    drawing = Drawing(TITLE, WIDTH, 0)
    trunk_width = 2 * (TRUNK_X - MARGIN) - 100
    trunk_left = TRUNK_X - trunk_width / 2
    top_end = _box(drawing, trunk_left, MARGIN, trunk_width, [f"{counted(flow.total, 'case')} in the project"])
    reasons = [f"{count:,} × {reason}" for reason, count in flow.excluded.most_common()]
    heading = f"{counted(flow.excluded.total(), 'case')} excluded"
    excluded_end = _box(drawing, EXCLUDED_X, top_end + GAP / 2, WIDTH - MARGIN - EXCLUDED_X, [heading, *reasons])
    _arrow_right(drawing, TRUNK_X, EXCLUDED_X, (top_end + GAP / 2 + excluded_end) / 2)
    included_top = excluded_end + GAP / 2
    _arrow_down(drawing, TRUNK_X, top_end, included_top)
    end = _box(drawing, trunk_left, included_top, trunk_width, [f"{counted(flow.included, 'case')} included"])
    drawing.height = MARGIN + (_draw_uses(drawing, flow, end) if flow.used else end)
    return Figure(drawing, "Each case counts once, so the boxes add up.", wide=True)


def _draw_uses(drawing: Drawing, flow: Flow, top: float) -> float:
    """A box for each use, side by side. Returns where the lowest ends."""
    step = (WIDTH - MARGIN) / max(2, len(flow.used))
    fork = top + GAP / 2
    drawing.line([(TRUNK_X, top), (TRUNK_X, fork)], "muted")
    ends = []
    for index, (use, count) in enumerate(flow.used.items()):
        left = MARGIN + index * step
        middle = left + (step - MARGIN) / 2
        drawing.line([(TRUNK_X, fork), (middle, fork)], "muted")
        _arrow_down(drawing, middle, fork, fork + GAP)
        ends.append(_box(drawing, left, fork + GAP, step - MARGIN, [use, counted(count, "case")]))
    return max(ends)


def _box(drawing: Drawing, left: float, top: float, width: float, paragraphs: list[str]) -> float:
    """A box of wrapped text, whose first paragraph is bold. Returns where it ends."""
    y = top + MARGIN / 2
    for index, paragraph in enumerate(paragraphs):
        for line in textwrap.wrap(paragraph, int((width - 2 * MARGIN) / LETTER_WIDTH)):
            drawing.text(left + MARGIN, y + LINE_HEIGHT / 2, line, font_weight="normal" if index else "bold")
            y += LINE_HEIGHT
    bottom = y + MARGIN / 2
    drawing.add("rect", "ink", x=left, y=top, width=width, height=bottom - top, fill="none", stroke="currentColor")
    return bottom


def _arrow_down(drawing: Drawing, x: float, start: float, end: float) -> None:
    drawing.line([(x, start), (x, end)], "muted")
    drawing.line([(x - 4, end - 7), (x, end), (x + 4, end - 7)], "muted")


def _arrow_right(drawing: Drawing, start: float, end: float, y: float) -> None:
    drawing.line([(start, y), (end, y)], "muted")
    drawing.line([(end - 7, y - 4), (end, y), (end - 7, y + 4)], "muted")
