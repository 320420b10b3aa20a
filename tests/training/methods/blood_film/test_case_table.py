"""The segmenter's table of cases, from made-up counts."""

from pathlib import Path

from training.methods.blood_film.segmenter.evaluation import summarise_fields
from training.methods.blood_film.segmenter.scoring import DICE_THRESHOLDS
from training.methods.data import Dataset, Example, SlideImage


def record(case):
    overlaps = dict.fromkeys(("overlap", "votes", "otsu"), (8, 10, 10))
    hits = {"hits": [1, 0], "otsu_hits": [1, 0], "swept_hits": [[1, 0]]}
    counts = {"images": 1, "pixels": [10, 90], "objects": 1, "chance": 0.1}
    return {"case": case, "by_threshold": [[8, 10, 10]] * len(DICE_THRESHOLDS), **overlaps, **hits, **counts}


def test_cases_are_listed_in_the_order_of_the_dataset_and_not_of_their_names_or_folds():
    image = SlideImage(Path("unread"), 10, 10)
    examples = [Example(number, "field", case, image) for number, case in enumerate("bdcba")]
    (table,) = summarise_fields([record(case) for case in "cab"], Dataset(["parasite"], ["parasite"], examples)).tables
    assert [row[0] for row in table.rows] == ["b", "c", "a"]
