"""The figure of every vote: a column for each case, and a row for the truth, consensus, models and readers."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from coverslip.charts.svg import Drawing, Figure, shorten
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING, Panel
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip.wording import counted
from studies.reports.colours import DISTINCT, GREY, NOT_BLUE, blue_shade, text_colour_on
from studies.reports.disputes import most_disputed
from studies.reports.terms import reader_label

MAX_READERS = 40
MAX_IN_LEGEND = 24
# Beyond the first number a cell has no room for its symbol, which only light-to-dark scales can do without.
MAX_CASES_WITH_SYMBOLS = 120
MAX_CASES_WITH_SHADES = 240
LABEL_WIDTH = 140
GRID_WIDTH = 950
TOP = 4
ROW_HEIGHT = 17
LEGEND_COLUMNS = 5
LEGEND_LINE_HEIGHT = 20
SYMBOLS = "123456789ABCDEFGHJKLMNPQ"

CaseUrl = Callable[[str], str | None]
"""The address that a case's name links to, if any."""


class AnswerStyle(NamedTuple):
    name: str
    colour: str
    symbol: str


class GridRow(NamedTuple):
    """`answers` has a code for each case of the study."""

    label: str
    answers: Array
    is_reader: bool = False


def votes_figure(results: Results, case_url: CaseUrl | None = None) -> Figure | None:
    panel = results.panel
    if not len(panel.votes):
        return None
    cases = _shown_cases(results)
    drawing = _draw_grid(panel, _grid_rows(results), cases, case_url)
    caption = "A column for each case. A gap is a missing vote or no consensus."
    if len(cases) < len(panel.cases):
        caption += f" These are the {len(cases)} most disputed of {counted(len(panel.cases), 'case')}."
    if len(results.readers) > MAX_READERS:
        caption += f" It shows the {MAX_READERS} readers with the most votes."
    return Figure(drawing, caption, wide=True)


def _shown_cases(results: Results) -> Array:
    """The most disputed cases that fit, sorted by their reference and then by their mean answer."""
    panel = results.panel
    is_shaded = panel.question.scale != "nominal" and panel.is_ordered.all()
    limit = MAX_CASES_WITH_SHADES if is_shaded else MAX_CASES_WITH_SYMBOLS
    order, _ = most_disputed(results)
    cases = order[:limit]
    votes = panel.classified(panel.votes)
    sums = np.bincount(votes.case, votes.answer, len(panel.cases))
    counts = np.bincount(votes.case, minlength=len(panel.cases))
    mean_answer = (sums / np.maximum(counts, 1))[cases]
    reference = results.reference[cases]
    reference_or_mean = np.where(reference == MISSING, mean_answer, reference)
    return cases[np.lexsort((mean_answer, reference_or_mean))]


def _grid_rows(results: Results) -> list[GridRow]:
    panel = results.panel
    rows = []
    if (panel.truth != MISSING).any() and not results.ratings:
        rows.append(GridRow("Truth", panel.truth))
    agreed = {case: answer for case, answer in results.consensus.answers.items() if answer is not None}
    rows.append(GridRow("Consensus", panel.encode_by_case(agreed, panel.answers)))
    for output in results.outputs:
        if output.has_answers:
            rows.append(GridRow(output.model.name, output.answer))
    for position in results.most_active_readers(MAX_READERS):
        reader = panel.detailed_readers[position]
        answers = panel.answers_by_case(panel.votes.by_reader(reader))
        rows.append(GridRow(reader_label(panel.readers[reader]), answers, is_reader=True))
    return rows


def _answer_styles(panel: Panel) -> list[AnswerStyle]:
    """The style of each answer's code, that of "not classifiable" included."""
    styles = []
    for code, name in enumerate(panel.answers):
        if panel.is_positive is None or len(panel.answers) != 2:
            styles.append(AnswerStyle(name, _answer_colour(panel, code), _answer_symbol(panel, code)))
        elif panel.is_positive[code]:
            styles.append(AnswerStyle(name, blue_shade(1), "+"))
        else:
            styles.append(AnswerStyle(name, blue_shade(0.15), ""))
    styles.append(AnswerStyle(NOT_CLASSIFIABLE, GREY, "?"))
    return styles


def _answer_colour(panel: Panel, code: int) -> str:
    """Grades get shades of blue, and other answers distinct colours."""
    if panel.question.scale == "nominal":
        return DISTINCT[code % len(DISTINCT)]
    grades_before = int(panel.is_ordered[:code].sum())
    if not panel.is_ordered[code]:
        return NOT_BLUE[(code - grades_before) % len(NOT_BLUE)]
    depth = grades_before / max(panel.is_ordered.sum() - 1, 1)
    return blue_shade(0.1 + 0.9 * depth)


def _answer_symbol(panel: Panel, code: int) -> str:
    if len(panel.answers) > MAX_IN_LEGEND:
        return ""
    names_are_symbols = max(map(len, panel.answers)) == 1
    return panel.answers[code] if names_are_symbols else SYMBOLS[code]


def _legend_codes(rows: list[GridRow], cases: Array) -> list[int]:
    """The answers that the grid shows; of too many, an evenly spaced choice."""
    shown = np.unique([row.answers[cases] for row in rows])
    codes: list[int] = shown[shown != MISSING].tolist()
    step = max(math.ceil(len(codes) / MAX_IN_LEGEND), 1)
    return codes[::step]


def _draw_grid(panel: Panel, rows: list[GridRow], cases: Array, case_url: CaseUrl | None) -> Drawing:
    styles = _answer_styles(panel)
    legend = [styles[code] for code in _legend_codes(rows, cases)]
    width = min(GRID_WIDTH / len(cases), 28)
    bottom = 12 + ROW_HEIGHT * len(rows)
    legend_height = LEGEND_LINE_HEIGHT * math.ceil(len(legend) / LEGEND_COLUMNS)
    drawing = Drawing("Every vote", 1100, bottom + 16 + legend_height)
    tops = []
    for index, row in enumerate(rows):
        gap = 8 if row.is_reader else 0
        top = TOP + ROW_HEIGHT * index + gap
        weight = "normal" if row.is_reader else "bold"
        drawing.text(LABEL_WIDTH - 8, top + 8, shorten(row.label, 20), "end", font_weight=weight)
        tops.append(top)
    with drawing.inside("g", font_size=10, text_anchor="middle"):
        for column, case in enumerate(cases.tolist()):
            x = LABEL_WIDTH + width * column
            name = panel.cases[case]
            url = case_url(name) if case_url else None
            # The table of disputed cases is the way in by keyboard; a hundred stops here would be in the way.
            link = drawing.inside("a", href=url, tabindex=-1) if url else nullcontext()
            with link:
                for top, row in zip(tops, rows, strict=True):
                    if row.answers[case] != MISSING:
                        _draw_swatch(drawing, x, top, width, styles[row.answers[case]])
                drawing.add("rect", tip=name, x=x, y=TOP, width=width, height=bottom - TOP, fill_opacity=0)
        _draw_legend(drawing, legend, top=bottom + 12)
    return drawing


def _draw_legend(drawing: Drawing, styles: list[AnswerStyle], top: int) -> None:
    for index, style in enumerate(styles):
        line, column = divmod(index, LEGEND_COLUMNS)
        x = LABEL_WIDTH + GRID_WIDTH // LEGEND_COLUMNS * column
        y = top + LEGEND_LINE_HEIGHT * line
        _draw_swatch(drawing, x, y, ROW_HEIGHT, style)
        drawing.text(x + 22, y + 8, shorten(style.name, 26), font_size=12)


def _draw_swatch(drawing: Drawing, x: float, y: float, width: float, style: AnswerStyle) -> None:
    drawing.add("rect", x=x, y=y, width=width - 1, height=ROW_HEIGHT - 1, fill=style.colour)
    if style.symbol and width >= GRID_WIDTH / MAX_CASES_WITH_SYMBOLS:
        drawing.add("text", text=style.symbol, x=x + width / 2 - 0.5, y=y + 11.5, fill=text_colour_on(style.colour))
