"""How often a table of true readers is stopped with a question, and how often an added majority column is.

python -m benchmarks.reader_checks
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.harness import report
from coverslip.stats.loading import Layout, StudyLoader, Tables
from coverslip.tables.writer import save_table

TABLES = 300
DESIGNS = ((3, 20), (3, 40), (4, 20), (4, 40), (5, 40), (5, 100), (11, 74))
"""Readers and cases."""
ACCURACY_RANGE = (0.75, 0.97)


def read(path: Path, votes: np.ndarray, last_name: str = "") -> StudyLoader:
    """`votes` has a row for each case. The columns are called r0, r1 and so on."""
    header = ["case", *(f"r{number}" for number in range(votes.shape[1]))]
    header[-1] = last_name or header[-1]
    save_table(path, header, ([case, *row] for case, row in enumerate(votes.tolist())))
    return StudyLoader(Tables(path), Layout())


def has_reader_equal_to_majority(votes: np.ndarray) -> bool:
    """Whether somebody is never outvoted by the others."""
    signs = 2 * votes - 1
    others = signs.sum(axis=1, keepdims=True) - signs
    return bool((signs * others >= 0).all(axis=0).any())


def measure(path: Path, readers: int, cases: int) -> dict[str, int]:
    """Counts of synthetic tables with yes-or-no answers. Each reader has an accuracy of her own."""
    rng = np.random.default_rng(1)
    counts = Counter[str]()
    for _ in range(TABLES):
        truth = rng.random((cases, 1)) < 0.5
        is_right = rng.random((cases, readers)) < rng.uniform(*ACCURACY_RANGE, readers)
        votes = (truth == is_right).astype(int)
        majority = 2 * votes.sum(axis=1) > readers
        counts["with_a_reader_equal_to_the_majority"] += has_reader_equal_to_majority(votes)
        counts["questioned"] += bool(read(path, votes).contents.question())
        with_majority = np.column_stack([votes, majority])
        counts["majority_called_panel_questioned"] += bool(read(path, with_majority, "Panel").contents.question())
        disguised = read(path, with_majority)
        counts["disguised_majority_questioned"] += bool(disguised.contents.question())
        counts["disguised_majority_only_noted"] += bool(disguised.notes and not disguised.contents.question())
    return counts


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "votes.csv"
        figures = {f"{readers} readers, {cases} cases": measure(path, readers, cases) for readers, cases in DESIGNS}
    report(tables=TABLES, **figures)


if __name__ == "__main__":
    main()
