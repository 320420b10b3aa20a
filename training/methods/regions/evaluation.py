"""What a round shows of its map: Dice, the confusion of classes, and pictures of the largest mistakes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import never_certain, over_cases
from coverslip.wording import listed
from training.methods.confusion import detection
from training.methods.data import Dataset
from training.methods.pictures import MODEL_COLOUR, PICTURE_PX, TRUTH_COLOUR, draw_outline, save_picture
from training.methods.regions.naming import BACKGROUND_NAME, ClassMapper
from training.methods.regions.scoring import Confusion, Error, mapped_classes
from training.methods.results import Evaluation, Metric, Mistake, Table
from training.methods.truth import to_targets

MEAN_DICE = "mean_dice"
MOST_PICTURES = 12
PICTURES_OF_A_CONFUSION = 3
ONLY_STROKES = (
    "The figures are of what is drawn on the held-out slides. Strokes keep clear of borders and hard places, so they "
    "flatter the map. For a stricter measure, outline every class in a view and mark it as fully annotated."
)


def mean_dice(counts: NDArray[np.float64]) -> float | None:
    """The mean over the classes that are drawn. A row has each class's pixels: the right, the mapped, the drawn."""
    right, mapped, drawn = counts.sum(axis=0).reshape(3, -1)
    occurs = drawn > 0
    return float(np.mean(2 * right[occurs] / (mapped + drawn)[occurs])) if occurs.any() else None


def summarise(by_case: Mapping[str, Confusion], data: Dataset) -> Evaluation:
    counts = {case: _class_counts(confusion) for case, confusion in by_case.items()}
    rows = {case: table.ravel().tolist() for case, table in counts.items()}
    mean = over_cases(rows, mean_dice, undefined="no class is drawn on the held-out slides")
    sentence = f"Taking each class in turn, the model's map and your drawing overlap by {mean.estimate or 0:.0%}"
    metrics = [Metric(MEAN_DICE, "Mean Dice", never_certain(mean, len(rows)), sentence, rows)]
    for index, name in enumerate(data.targets):
        metrics.append(_class_dice(name, {case: table[:, index].tolist() for case, table in counts.items()}))
    if not by_case:
        return Evaluation(metrics)
    confusion = np.sum(list(by_case.values()), axis=0)
    return Evaluation(metrics, [_confusion_table(confusion, data)], caveats=_caveats(confusion, data))


def _class_counts(confusion: Confusion) -> NDArray[np.int64]:
    return np.stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)])[:, 1:]


def _class_dice(name: str, counts: Mapping[str, Sequence[float]]) -> Metric:
    dice, recall, precision, _ = detection(counts, unmarked=f"no {name} is drawn on the held-out slides")
    sentence = f"It found {recall.estimate or 0:.0%} of your {name}"
    if precision.estimate is not None:
        sentence += f", and {precision.estimate:.0%} of what it mapped as {name} was right"
    return Metric(f"dice_{name}", f"Dice, {name}", dice, sentence)


def _confusion_table(confusion: Confusion, data: Dataset) -> Table:
    names = [BACKGROUND_NAME, *data.targets]
    occurs = confusion.sum(axis=0) + confusion.sum(axis=1) > 0
    order = [number for number in (*range(1, len(names)), 0) if occurs[number]]
    rows = []
    for drawn in order:
        if total := confusion[drawn].sum():
            rows.append([names[drawn], *(f"{confusion[drawn, mapped] / total:.1%}" for mapped in order)])
    header = ["Drawn as", *(f"Mapped as {names[mapped]}" for mapped in order)]
    note = "Shares of the area that is drawn on the held-out slides. Each row adds up to 100%."
    return Table("What was taken for what", note, header, rows)


def _caveats(confusion: Confusion, data: Dataset) -> list[str]:
    caveats = []
    missing = [name for number, name in enumerate(data.targets, 1) if not confusion[number].any()]
    if missing:
        caveats.append(f"The mean Dice leaves out {listed(missing)}, of which nothing is drawn on held-out slides.")
    if not any(example.tally["reviewed", None] for example in data.validation or data.train):
        caveats.append(ONLY_STROKES)
    return caveats


def draw_mistakes(errors: Sequence[Error], mapper: ClassMapper, data: Dataset, folder: Path) -> list[Mistake]:
    """The largest, with only a few of each confusion, so that a common one does not hide the others."""
    shown = Counter[tuple[int, int]]()
    mistakes: list[Mistake] = []
    for error in sorted(errors, key=lambda error: -error.pixels):
        if shown[error.drawn, error.mapped] < PICTURES_OF_A_CONFUSION and len(mistakes) < MOST_PICTURES:
            shown[error.drawn, error.mapped] += 1
            mistakes.append(_draw_mistake(error, mapper, data, folder))
    return mistakes


def _draw_mistake(error: Error, mapper: ClassMapper, data: Dataset, folder: Path) -> Mistake:
    """Both outlines are of one class: the one that was drawn or, on background, the one that was mapped."""
    example = error.truth.example
    grid = example.image.grid(error.scale)
    width = min(PICTURE_PX, grid.width)
    height = min(PICTURE_PX, grid.height)
    left = int(np.clip(error.x / grid.scale - width / 2, 0, grid.width - width))
    top = int(np.clip(error.y / grid.scale - height / 2, 0, grid.height - height))
    window = grid.part(left, top, width, height)
    pixels = example.image.reader.read(window).copy()
    number = error.drawn or error.mapped
    draw_outline(pixels, to_targets(error.truth.codes(window), data) == number, TRUTH_COLOUR)
    draw_outline(pixels, mapped_classes(mapper, example.image, window, data) == number, MODEL_COLOUR)
    file_name = f"{example.id}-{left}-{top}-{number}.png"
    save_picture(folder / file_name, pixels)
    names = [BACKGROUND_NAME, *data.targets]
    caption = f"Took {names[error.drawn]} for {names[error.mapped]} on {example.name}"
    return Mistake(example.id, caption, file_name, error.x, error.y)
