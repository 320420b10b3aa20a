"""Estimates with their intervals, one to a row."""

import math

from coverslip.charts.svg import Axis, Drawing, Figure, Plot, shortened
from coverslip.stats.analysis import Results
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.stats.intervals import Statistic
from coverslip.stats.panel import MISSING
from studies.reports.curves import group_tone
from studies.reports.sentences import leading_comparison
from studies.reports.tables import reader_name, without_unclassifiable
from studies.reports.words import MEASURES, REFERENCES, area, group_name, percent, phrase, points, share

WIDTH, ROW, LABELS, MAX_READERS = 520, 22, 140, 40


def _rows(results: Results) -> list[tuple[str, str, Statistic]]:
    lead, ratings = results.lead, results.ratings
    if ratings:
        rows = [(model.name, "model", model.auc) for model in results.models if model.auc]
        rows.append(("Average expert", "group0", ratings.mean_reader))
    else:
        models = [
            model
            for model, output in zip(results.models, results.outputs, strict=True)
            if (output.answer != MISSING).any()
        ]
        rows = [(model.name, "model", model.against[lead].accuracy) for model in models]
        rows += [
            (group_name(name), group_tone(results, name), each.against[lead].accuracy)
            for name, each in list(results.groups.items())[:MAX_READERS]
            if each.readers > 1
        ]
    readers = [
        (
            reader_name(each.reader),
            group_tone(results, each.reader.group),
            ratings.readers[each.reader.name] if ratings else each.against[lead].accuracy,
        )
        for each in sorted(results.readers, key=lambda each: -each.votes)[:MAX_READERS]
    ]
    return rows + sorted(readers, key=lambda row: (row[1], -(row[2].estimate or 0)))


def accuracy_figure(results: Results) -> Figure | None:
    rows = [row for row in _rows(results) if row[2].estimate is not None]
    if not rows:
        return None
    form, measure = (area, "auc") if results.ratings else (share, "accuracy")
    x = Axis(min(math.floor(10 * min(each.low or 0 for _, _, each in rows)) / 10, 0.9), 1, LABELS + 14, WIDTH - 60)
    bottom = 6 + ROW * len(rows)
    drawing = Plot("Area by reader" if results.ratings else "Accuracy by reader", x, Axis(0, 1, bottom, 6), margin=60)
    drawing.across(MEASURES[measure], {tick: f"{tick:g}" if results.ratings else percent(tick) for tick in x.ticks()})
    for index, (name, tone, each) in enumerate(rows):
        y, bold = 6 + ROW * (index + 0.5), tone == "model" or name.startswith(group_name(""))
        drawing.text(LABELS, y, shortened(name, 20), "end", font_weight="bold" if bold else "normal")
        if each.n >= MIN_CASES_FOR_INTERVAL:
            drawing.line([(x(each.low or 0), y), (x(each.high or 0), y)], tone, 1.5)
        drawing.marker(x(each.estimate or 0), y, tone, f"{name}: {phrase(each, form)}")
        drawing.text(WIDTH - 8, y, form(each.estimate or 0), "end", "muted")
    reference = REFERENCES["truth" if results.ratings else results.lead]
    few = f" from {MIN_CASES_FOR_INTERVAL} cases up" * any(each.n < MIN_CASES_FOR_INTERVAL for _, _, each in rows)
    caption = f"Against {reference}, with 95% intervals{few}.{without_unclassifiable(results)}"
    if len(results.readers) > MAX_READERS:
        caption += f" These are the {MAX_READERS} readers with the most votes."
    return Figure(drawing, caption)


def margin_figure(results: Results) -> Figure | None:
    comparison = leading_comparison(results)
    if not comparison or comparison.verdict == "undefined":
        return None
    gaps = {
        name: gap for name in comparison.endpoint if (gap := comparison.measures[name].difference).estimate is not None
    }
    ends = [comparison.margin, *(abs(end or 0) for gap in gaps.values() for end in (gap.low, gap.high))]
    reach, bottom = min(math.ceil(10 * max(ends) + 0.1) / 10, 1), 26 + 56 * len(gaps)
    x, drawing = Axis(-reach, reach, 24, WIDTH - 24), Drawing("The model minus the average expert", WIDTH, bottom + 46)
    for tick in x.ticks(8):
        drawing.line([(x(tick), 22), (x(tick), bottom)], "faint" if tick else "muted")
        drawing.text(x(tick), bottom + 14, points(tick).removesuffix(".0") if tick else "0", "middle", "muted")
    drawing.line([(x(-comparison.margin), 22), (x(-comparison.margin), bottom)], "ink", 1.5, "5 4")
    drawing.text(x(-comparison.margin), 10, "margin", "middle")
    drawing.text(x.start, bottom + 34, "← model worse", tone="muted")
    drawing.text(WIDTH / 2, bottom + 34, "Points", "middle")
    drawing.text(x.end, bottom + 34, "model better →", "end", "muted")
    for index, (name, gap) in enumerate(gaps.items()):
        y = 62 + 56 * index
        drawing.text(x.start + 4, y - 22, MEASURES[name])
        drawing.line([(x(gap.low or 0), y), (x(gap.high or 0), y)], "model", 2.5)
        drawing.marker(x(gap.estimate or 0), y, "model", phrase(gap, points), 5)
    return Figure(drawing, "The model is non-inferior if each 95% interval lies wholly to the right of the margin.")
