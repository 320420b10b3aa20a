"""Which slides a round really uses, and saying so."""

from collections.abc import Collection, Sequence

from coverslip.projects.models import Split
from coverslip.wording import counted
from training.methods.data import Dataset
from training.methods.interface import Method
from training.rounds.snapshot_records import Snapshot, SnapshotSlide


def used_entries(snapshot: Snapshot, data: Dataset, method: Method, trained: Collection[str]) -> list[SnapshotSlide]:
    """Training slides that teach one of the `trained` parts, and held-out slides that measure or calibrate.

    A positive label alone teaches a segmenter nothing, but on a held-out slide it sets the threshold for calls.
    """
    learners = [part for part in method.parts if part.name in trained]
    used = {example.id for example in data.train if any(part.has_labels(example) for part in learners)}
    used |= {example.id for example in data.validation if any(part.has_labels(example) for part in method.parts)}
    used |= {example.id for example in data.diagnosed_held_out}
    return [entry for entry in snapshot.slides if entry.id in used]


def usage_summary(entries: Sequence[SnapshotSlide]) -> str:
    """What a round with these slides learns from and is validated on, in sentences."""
    train, validation, calibration = (
        [entry for entry in entries if entry.split == split]
        for split in (Split.TRAIN, Split.VALIDATION, Split.CALIBRATION)
    )
    if not train:
        return "It learns from no labels."
    sentences = [f"It learns from {_described(train)}."]
    if validation:
        sentences.append(f"It is validated on {_described(validation)}.")
    if calibration:
        sentences.append(f"It sets its threshold for calls on {_described(calibration)}.")
    return " ".join(sentences)


def _described(entries: Sequence[SnapshotSlide]) -> str:
    drawn_on = [entry for entry in entries if entry.revisions]
    only_labelled = [entry for entry in entries if not entry.revisions]
    kinds = []
    if drawn_on:
        shapes = sum(len(entry.revisions) for entry in drawn_on)
        kinds.append(f"{counted(shapes, 'shape')} on {counted(len(drawn_on), 'slide')}")
    if only_labelled:
        labels = " or ".join(sorted({entry.label for entry in only_labelled}))
        kinds.append(f"{counted(len(only_labelled), 'slide')} without shapes, labelled {labels}")
    cases = {entry.case_id for entry in entries}
    return f"{counted(len(cases), 'case')}: {', and '.join(kinds)}"
