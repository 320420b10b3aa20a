from xml.etree import ElementTree

import pytest

from coverslip.charts.line_chart import line_chart
from tests.support.helpers import annotated_slide, train
from training.rounds.charts import effort_chart


def test_each_round_is_a_link_at_its_effort_and_figure_and_is_filled_if_promoted(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    annotated_slide(project, cast.annotator, "judged", "validation")
    promoted = train(project)
    annotated_slide(project, cast.annotator, "more", "train")
    held = train(project, seed=30)  # half the width of the outline off
    chart = effort_chart(project)
    links = ElementTree.fromstring(chart.svg).findall("{*}a")
    assert [(each.get("href"), len(each)) for each in links] == [
        (f"/rounds/{promoted.round_id}/", 1),
        (f"/rounds/{held.round_id}/", 2),
    ]
    x, y = chart.plot.x, chart.plot.y
    assert [float(each[0].get(name)) for each in links for name in ("cx", "cy")] == pytest.approx(
        [(x.start + x.end) / 2, y.end, x.end, (y.start + y.end) / 2], abs=0.1
    )


def test_a_point_keeps_its_own_figures_when_an_earlier_one_is_beyond_the_edge():
    series = {"name": "Otsu", "style": "points", "points": [[9, 0.9], [1, 0.5]]}
    chart = {"title": "", "x_title": "", "y_title": "", "x_range": [0, 2], "y_range": [0, 1], "series": [series]}
    assert [each.text for each in ElementTree.fromstring(line_chart(chart)).findall("*/{*}title")] == ["Otsu: 1, 0.5"]
