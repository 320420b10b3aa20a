"""Counting the objects that a segmenter finds and misses. An object is a connected area, also across windows.

Hyphae touch and break, so objects are not paired one to one. An outlined one is found, and a found one is right, if the
other side covers `HIT_SHARE` of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import never_certain, over_cases, pooled_ratio
from coverslip.wording import counted
from training.methods.arrays import Mask, Values
from training.methods.results import Metric

HIT_SHARE = 0.2


class ObjectCounts(NamedTuple):
    found: int
    outlined: int
    right: int
    findings: int


class ConnectedAreas:
    """The areas of one slide, gathered from the windows of one level-0 grid."""

    def __init__(self) -> None:
        self._pixels: list[Values] = [np.zeros(0)]
        self._covered: list[Values] = [np.zeros(0)]
        self._links = [np.zeros((2, 0), np.intp)]
        self._edges: dict[tuple[str, float, float], Values] = {}
        self._count = 0

    def add(self, window: Window, mask: Mask, covered: Mask) -> None:
        count, labels = cv2.connectedComponents(mask.view(np.uint8))
        if count == 1:  # only the background
            return
        self._pixels.append(np.bincount(labels[mask], minlength=count)[1:])
        self._covered.append(np.bincount(labels[covered], minlength=count)[1:])
        x0, y0, x1, y1 = window.bounds
        edges = {
            ("upright", x0, y0): labels[:, 0],
            ("upright", x1, y0): labels[:, -1],
            ("level", x0, y0): labels[0],
            ("level", x0, y1): labels[-1],
        }
        for seam, edge in edges.items():
            self._join(seam, np.where(edge > 0, edge + self._count - 1, -1))
        self._count += count - 1

    def _join(self, seam: tuple[str, float, float], pieces: Values) -> None:
        """Link the pieces along a seam to those that touch them from the other side, also by a corner."""
        across = self._edges.pop(seam, None)
        if across is None:
            self._edges[seam] = pieces
            return
        for ours, theirs in ((pieces, across), (pieces[1:], across[:-1]), (pieces[:-1], across[1:])):
            touching = (ours >= 0) & (theirs >= 0)
            self._links.append(np.stack([ours[touching], theirs[touching]]))

    def hits(self, smallest_px: float = 0) -> tuple[int, int]:
        """How many of the areas of at least this size are covered enough, and how many there are."""
        if not self._count:
            return 0, 0
        first, second = np.concatenate(self._links, axis=1)
        graph = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=(self._count, self._count))
        _, area_of_piece = scipy.sparse.csgraph.connected_components(graph, directed=False)
        pixels = np.bincount(area_of_piece, np.concatenate(self._pixels))
        covered = np.bincount(area_of_piece, np.concatenate(self._covered))
        large = pixels >= smallest_px
        return int((large & (covered >= HIT_SHARE * pixels)).sum()), int(large.sum())


def object_f1(counts: NDArray[np.float64]) -> float | None:
    """The harmonic mean of recall and precision, from rows of `ObjectCounts`."""
    found, outlined, right, findings = counts.sum(axis=0)
    if not outlined:
        return None
    if not (found and right):
        return 0.0
    return float(2 / (outlined / found + findings / right))


def object_metrics(slides: Sequence[tuple[str, ObjectCounts]], name: str) -> list[Metric]:
    """F1, recall and precision, from each slide's case and counts."""
    totals = defaultdict[str, Values](lambda: np.zeros(len(ObjectCounts._fields), int))
    for case, counts in slides:
        totals[case] += counts
    rows = {case: row.tolist() for case, row in totals.items()}
    found, outlined, right, findings = sum(totals.values(), np.zeros(len(ObjectCounts._fields), int)).tolist()
    unmarked = f"no {name} is outlined on the held-out slides"
    f1 = never_certain(over_cases(rows, object_f1, undefined=unmarked), len(rows))
    recall = pooled_ratio({case: (row[0], row[1]) for case, row in rows.items()}, undefined=unmarked)
    precision = pooled_ratio(
        {case: (row[2], row[3]) for case, row in rows.items()}, undefined=f"the model found no {name}"
    )
    objects = counted(outlined, "outlined object")
    f1_sentence = f"It missed {outlined - found:,} of {objects}, and found {counted(findings - right, 'false one')}"
    precision_sentence = f"{right:,} of its {counted(findings, 'finding')} in annotated areas were outlined"
    return [
        Metric("object_f1", "F1 of objects", f1, f1_sentence, rows),
        Metric("object_recall", "Recall of objects", recall, f"It found {found:,} of {objects}"),
        Metric("object_precision", "Precision of objects", precision, precision_sentence),
    ]
