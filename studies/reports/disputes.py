"""Which cases the readers, and the model, disagreed on most."""

import numpy as np

from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING


def most_disputed(results: Results) -> tuple[Array, Array]:
    """All cases, the most disputed first, and each one's share of voices that differ from its most common answer.

    The first model has a voice like a reader's, and "not classifiable" is an answer. On a scale of grades, the cases
    whose grades lie furthest apart come first.
    """
    panel = results.panel
    case, answer = panel.votes.case, panel.votes.answer
    if results.outputs:
        own = results.outputs[0].answer
        case, answer = np.append(case, np.flatnonzero(own != MISSING)), np.append(answer, own[own != MISSING])
    kinds, counts = np.unique(case * (panel.unclassifiable + 1) + answer, return_counts=True)
    top, voices = np.zeros(len(panel.cases), int), np.bincount(case, minlength=len(panel.cases))
    np.maximum.at(top, kinds // (panel.unclassifiable + 1), counts)
    dissent = (voices - top) / np.maximum(voices, 1)
    spread = np.zeros(len(panel.cases))
    if panel.question.scale == "ordinal" and panel.is_ordered.all():
        graded = answer != panel.unclassifiable
        case, value = case[graded], panel.values[answer[graded]]
        n = np.maximum(np.bincount(case, minlength=len(spread)), 1)
        spread = np.bincount(case, (value - (np.bincount(case, value, len(n)) / n)[case]) ** 2, len(n)) / n
    order = np.lexsort((-voices, -dissent, -spread.round(9)))
    return order, dissent[order]
