"""Figures made of cells: kappa for each pair, and every vote."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from coverslip.charts.svg import Drawing, Figure, shortened
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip.wording import counted
from studies.reports.disputes import most_disputed
from studies.reports.tables import reader_name
from studies.reports.words import decimal, phrase

MAX_IN_HEAT_MAP, MAX_GRID_READERS, MAX_IN_LEGEND = 25, 40, 24
# Beyond the first number a cell has no room for its symbol, which only light-to-dark scales can do without.
CASES_WITH_SYMBOLS, CASES_WITH_SHADES = 120, 240
LABELS, GRID_WIDTH = 140, 950
# Okabe and Ito's colours, which survive colour blindness.
DISTINCT = ("#56b4e9", "#e69f00", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#444444")
SYMBOLS = "123456789ABCDEFGHJKLMNPQ"
GREY = "#8b8b96"


def _shade(depth: float) -> str:
    """From pale to dark blue."""
    stops = np.array([[222, 235, 247], [107, 174, 214], [8, 69, 148]])
    return "#" + "".join(f"{round(np.interp(depth, (0, 0.5, 1), channel)):02x}" for channel in stops.T)


def _ink_on(colour: str) -> str:
    return "#ffffff" if np.dot(list(bytes.fromhex(colour[1:])), (0.3, 0.59, 0.11)) < 125 else "#1d1d24"


def _busiest(results: Results, most: int) -> list[int]:
    """Positions in `results.readers`."""
    voted = [position for position, each in enumerate(results.readers) if each.votes]
    return sorted(sorted(voted, key=lambda position: -results.readers[position].votes)[:most])


def kappa_figure(results: Results) -> Figure | None:
    shown = _busiest(results, MAX_IN_HEAT_MAP)
    names = [reader_name(results.readers[position].reader) for position in shown]
    codes = {results.readers[position].reader.name: index for index, position in enumerate(shown)}
    pairs = [(codes[each.b], codes[each.a], each) for each in results.pairs if each.a in codes and each.b in codes]
    if results.outputs and (results.outputs[0].answer != MISSING).any():
        pairs += [(len(names), index, results.models[0].beside[at].agreement) for index, at in enumerate(shown)]
        names.append(results.models[0].name)
    weighted = results.panel.question.scale == "ordinal" and results.panel.is_ordered.all()
    kappas = [(row, column, (weighted and pair.quadratic) or pair.kappa) for row, column, pair in pairs]
    if all(kappa.estimate is None for _, _, kappa in kappas):
        return None
    size = max(min(370 / (len(names) - 1), 56), 30)
    side, label = size * (len(names) - 1), min(max(map(len, names)), 20)
    drawing = Drawing("Agreement of each pair", max(LABELS + side + 10, 520), side + 24 + 5 * label)
    for row, column, kappa in kappas:
        x, y, tip = LABELS + size * column, 4 + size * (row - 1), f"{names[row]} and {names[column]}"
        fill = "none" if kappa.estimate is None else _shade(kappa.estimate)
        box = {"x": x, "y": y, "width": size - 1.5, "height": size - 1.5, "rx": 2, "pointer_events": "all"}
        drawing.add("rect", tip=f"{tip}: {phrase(kappa, decimal)}", fill=fill, **box)  # type: ignore[arg-type]
        middle = (x + size / 2 - 0.7, y + size / 2 - 0.7)
        if kappa.estimate is None:
            drawing.text(*middle, "–", "middle", "muted", pointer_events="none")
        else:
            drawing.text(
                *middle, decimal(kappa.estimate), "middle", "", fill=_ink_on(fill), font_size=11, pointer_events="none"
            )
    for index in range(len(names) - 1):
        drawing.text(LABELS - 8, 4 + size * (index + 0.5), shortened(names[index + 1], 20), "end")
        turn = f"translate({LABELS + size * (index + 0.5):.1f} {side + 13:.1f}) rotate(-45)"
        drawing.text(0, 0, shortened(names[index], 20), "end", transform=turn)
    caption = f"Cohen’s kappa{' with quadratic weights' if weighted else ''}: 0 is chance and 1 is perfect."
    if any(kappa.estimate is None for _, _, kappa in kappas):
        caption += " A dash is undefined."
    if len(results.readers) > MAX_IN_HEAT_MAP:
        caption += f" These are the {MAX_IN_HEAT_MAP} readers with the most votes."
    return Figure(drawing, caption, wide=len(names) > 18)


def _styles(results: Results) -> list[tuple[str, str]]:
    """The colour and symbol of each answer, and last of "not classifiable"."""
    panel, styles = results.panel, []
    graded = panel.question.scale != "nominal"
    for code, name in enumerate(panel.answers):
        if panel.is_positive is not None and len(panel.answers) == 2:
            styles.append((_shade(1), "+") if panel.is_positive[code] else (_shade(0.15), ""))
            continue
        depth = panel.is_ordered[:code].sum() / max(panel.is_ordered.sum() - 1, 1)
        warm = DISTINCT[(1, 5, 6, 3, 2)[int((~panel.is_ordered[:code]).sum()) % 5]]
        colour = (
            (_shade(0.1 + 0.9 * depth) if panel.is_ordered[code] else warm)
            if graded
            else DISTINCT[code % len(DISTINCT)]
        )
        symbol = name if max(map(len, panel.answers)) == 1 else SYMBOLS[code : code + 1]
        styles.append((colour, symbol if len(panel.answers) <= MAX_IN_LEGEND else ""))
    return [*styles, (GREY, "?")]


def _grid_rows(results: Results, cases: Array) -> tuple[list[tuple[str, Array]], int]:
    """The name and answers of each row, and how many rows come before the readers."""
    panel, codes = results.panel, {name: code for code, name in enumerate(results.panel.answers)}
    rows = [("Truth", panel.truth[cases])] if (panel.truth != MISSING).any() and not results.ratings else []
    agreed = (results.consensus.answers[panel.cases[case]] for case in cases)
    rows.append(("Consensus", np.array([MISSING if answer is None else codes[answer] for answer in agreed])))
    rows += [(each.model.name, each.answer[cases]) for each in results.outputs if (each.answer != MISSING).any()]
    above = len(rows)
    for position in _busiest(results, MAX_GRID_READERS):
        votes, answers = (
            panel.votes[panel.votes.span(panel.detailed_readers[position])],
            np.full(len(panel.cases), MISSING),
        )
        answers[votes.case] = votes.answer
        rows.append((reader_name(results.readers[position].reader), answers[cases]))
    return rows, above


def votes_figure(results: Results, case_url: Callable[[str], str | None] | None = None) -> Figure | None:
    panel = results.panel
    if not len(panel.votes):
        return None
    shaded = panel.question.scale != "nominal" and panel.is_ordered.all()
    most = CASES_WITH_SHADES if shaded else CASES_WITH_SYMBOLS
    cases, votes = most_disputed(results)[0][:most], panel.classified(panel.votes)
    sums, counts = (np.bincount(votes.case, weights, len(panel.cases)) for weights in (votes.answer, None))
    mean = (sums / np.maximum(counts, 1))[cases]
    cases = cases[np.lexsort((mean, np.where(results.reference[cases] == MISSING, mean, results.reference[cases])))]
    (rows, above), styles = _grid_rows(results, cases), _styles(results)
    names, width, height = [*panel.answers, NOT_CLASSIFIABLE], min(GRID_WIDTH / len(cases), 28), 17
    used = sorted({int(code) for _, answers in rows for code in answers} - {MISSING})
    used = used[:: -(-len(used) // MAX_IN_LEGEND)] if used else used
    bottom = 12 + height * len(rows)
    drawing = Drawing("Every vote", 1100, bottom + 16 + 20 * -(-len(used) // 5))

    def swatch(x: float, y: float, wide: float, code: int) -> None:
        colour, symbol = styles[code]
        drawing.add("rect", x=x, y=y, width=wide - 1, height=height - 1, fill=colour)
        if symbol and wide >= GRID_WIDTH / CASES_WITH_SYMBOLS:
            drawing.add("text", text=symbol, x=x + wide / 2 - 0.5, y=y + 11.5, fill=_ink_on(colour))

    tops = [4 + height * index + 8 * (index >= above) for index in range(len(rows))]
    for index, (name, _) in enumerate(rows):
        drawing.text(
            LABELS - 8, tops[index] + 8, shortened(name, 20), "end", font_weight="bold" if index < above else "normal"
        )
    with drawing.inside("g", font_size=10, text_anchor="middle"):
        for column, case in enumerate(cases.tolist()):
            x, address = LABELS + width * column, case_url and case_url(panel.cases[case])
            # The table of disputed cases is the way in by keyboard; a hundred stops here would be in the way.
            with drawing.inside("a", href=address, tabindex=-1) if address else nullcontext():
                for top, (_, answers) in zip(tops, rows, strict=True):
                    if answers[column] != MISSING:
                        swatch(x, top, width, answers[column])
                drawing.add("rect", tip=panel.cases[case], x=x, y=4, width=width, height=bottom - 4, fill_opacity=0)
        for index, code in enumerate(used):
            x, y = LABELS + 190 * (index % 5), bottom + 12 + 20 * (index // 5)
            swatch(x, y, height, code)
            drawing.text(x + 22, y + 8, shortened(names[code], 26), font_size=12)
    caption = "A column for each case. A gap is a missing vote or no consensus."
    if len(cases) < len(panel.cases):
        caption += f" These are the {len(cases)} most disputed of {counted(len(panel.cases), 'case')}."
    if len(results.readers) > MAX_GRID_READERS:
        caption += f" It shows the {MAX_GRID_READERS} readers with the most votes."
    return Figure(drawing, caption, wide=True)
