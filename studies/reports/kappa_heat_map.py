"""The heat map of Cohen's kappa for each pair of readers, and for the first model with each reader."""

from coverslip.charts.svg import Drawing, Figure, shorten
from coverslip.reports.formatting import format_decimal, format_statistic
from coverslip.stats.agreement import Pair
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Statistic
from studies.reports.colours import blue_shade, text_colour_on
from studies.reports.terms import reader_label

MAX_READERS = 25
MAX_LABEL_LENGTH = 20
LABEL_WIDTH = 140
TOP = 4


def kappa_figure(results: Results) -> Figure | None:
    names, pairs = _place_pairs(results)
    weighted = results.panel.question.scale == "ordinal" and bool(results.panel.is_ordered.all())
    kappas = {place: _shown_kappa(pair, weighted) for place, pair in pairs.items()}
    undefined = sum(kappa.estimate is None for kappa in kappas.values())
    if undefined == len(kappas):
        return None
    caption = "Cohen’s kappa with quadratic weights" if weighted else "Cohen’s kappa"
    caption += ": 0 is chance and 1 is perfect."
    if undefined:
        caption += " A dash is undefined."
    if len(results.readers) > MAX_READERS:
        caption += f" These are the {MAX_READERS} readers with the most votes."
    return Figure(_draw_triangle(names, kappas), caption, wide=len(names) > 18)


def _place_pairs(results: Results) -> tuple[list[str], dict[tuple[int, int], Pair]]:
    """The names along both sides, and each pair by its row and column among them. The row is the later name."""
    positions = results.most_active_readers(MAX_READERS)
    readers = [results.readers[position].reader for position in positions]
    names = [reader_label(reader) for reader in readers]
    indices = {reader.name: index for index, reader in enumerate(readers)}
    pairs = {}
    for pair in results.pairs:
        if pair.a in indices and pair.b in indices:
            pairs[indices[pair.b], indices[pair.a]] = pair
    if results.outputs and results.outputs[0].has_answers:
        model = results.models[0]
        for column, position in enumerate(positions):
            pairs[len(readers), column] = model.beside[position].agreement
        names.append(model.name)
    return names, pairs


def _shown_kappa(pair: Pair, weighted: bool) -> Statistic:
    return pair.quadratic if weighted and pair.quadratic else pair.kappa


def _draw_triangle(names: list[str], kappas: dict[tuple[int, int], Statistic]) -> Drawing:
    cells_per_side = len(names) - 1
    size = max(min(370 / cells_per_side, 56), 30)
    side = size * cells_per_side
    label_length = min(max(map(len, names)), MAX_LABEL_LENGTH)
    drawing = Drawing("Agreement of each pair", max(LABEL_WIDTH + side + 10, 520), side + 24 + 5 * label_length)
    for (row, column), kappa in kappas.items():
        tip = f"{names[row]} and {names[column]}: {format_statistic(kappa, format_decimal)}"
        _draw_cell(drawing, LABEL_WIDTH + size * column, TOP + size * (row - 1), size, kappa, tip)
    for index in range(cells_per_side):
        middle = size * (index + 0.5)
        drawing.text(LABEL_WIDTH - 8, TOP + middle, shorten(names[index + 1], MAX_LABEL_LENGTH), "end")
        slanted = f"translate({LABEL_WIDTH + middle:.1f} {side + 13:.1f}) rotate(-45)"
        drawing.text(0, 0, shorten(names[index], MAX_LABEL_LENGTH), "end", transform=slanted)
    return drawing


def _draw_cell(drawing: Drawing, x: float, y: float, size: float, kappa: Statistic, tip: str) -> None:
    fill = "none" if kappa.estimate is None else blue_shade(kappa.estimate)
    drawing.add("rect", tip=tip, fill=fill, x=x, y=y, width=size - 1.5, height=size - 1.5, rx=2, pointer_events="all")
    text_x = x + size / 2 - 0.7
    text_y = y + size / 2 - 0.7
    if kappa.estimate is None:
        drawing.text(text_x, text_y, "–", "middle", "muted", pointer_events="none")
    else:
        text = format_decimal(kappa.estimate)
        drawing.text(text_x, text_y, text, "middle", "", fill=text_colour_on(fill), font_size=11, pointer_events="none")
