"""Agreement and consensus of the ten experts who boxed the same cells, against the data set's reference.

python -m benchmarks.ten_experts
"""

import csv
from collections import defaultdict

import numpy as np
import shapely

from benchmarks.harness import SHARED, report
from coverslip.stats.marks import MarkComparison
from coverslip.stats.outlines import UNDECIDED, Outline, Tally

FOLDER = SHARED / "data" / "ten-experts" / "annotations"
EVERYWHERE = shapely.box(-1e5, -1e5, 1e5, 1e5)
REACH_PX = 12.5  # of points, of which there are none here
REFERENCE = "reference"

Marks = dict[str, dict[str, list[Outline]]]
"""By image and reader."""


def read_marks(task: str, round_name: str) -> Marks:
    marks: Marks = defaultdict(lambda: defaultdict(list))
    labels: dict[str, int] = {}
    with (FOLDER / f"{task}.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            label = labels.setdefault(row["class"], len(labels) + 1)
            if row["round"] == round_name:
                x0, y0, x1, y1 = (float(row[key]) for key in ("x1", "y1", "x2", "y2"))
                marks[row["file"]][row["reader"]].append((shapely.box(x0, y0, x1, y1), label))
    return marks


def summarise(tallies: list[Tally]) -> dict[str, float]:
    twice_matched, marked = np.sum([tally.overlap(0, 1, None) for tally in tallies], axis=0)
    alike, matched = np.sum([tally.same_class(0, 1) for tally in tallies], axis=0)
    return {"f1": round(twice_matched / marked, 3), "same_class": round(alike / matched, 3)}


def measure(task: str) -> dict[str, dict[str, float]]:
    marks = read_marks(task, "unaided")
    reference = read_marks(task, REFERENCE)
    readers = sorted(set().union(*marks.values()))
    tallies = defaultdict[str, list[Tally]](list)
    for image, by_reader in marks.items():
        people = [by_reader[reader] for reader in readers]
        comparison = MarkComparison(people, EVERYWHERE, REACH_PX)
        tallies["between experts"] += comparison.pair_tallies()
        answers = [("an expert", person) for person in people]
        for rule, decided in (("majority", comparison.tally.majority()), ("STAPLE", comparison.tally.staple())):
            answers.append((rule, [mark for mark in comparison.outlines(decided) if mark[1] != UNDECIDED]))
        for name, answer in answers:
            against_reference = MarkComparison([answer, reference[image][REFERENCE]], EVERYWHERE, REACH_PX)
            tallies[f"{name} against the reference"] += against_reference.pair_tallies()
    return {name: summarise(of_name) for name, of_name in tallies.items()}


if __name__ == "__main__":
    report(**{task: measure(task) for task in ("asthma", "haemosiderin", "mitoses")})
