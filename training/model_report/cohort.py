"""The slides that a version and its ancestors used, and those that it was tested on, as they were recorded then."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from coverslip.projects.models import Split
from coverslip.wording import usual_spellings
from training.evaluation.models import VersionEvaluation
from training.rounds.snapshot_records import SnapshotSlide
from training.versions.models import ModelVersion

SPLIT_TITLES: dict[str, str] = {
    Split.TRAIN: "Training",
    Split.VALIDATION: "Validation",
    Split.CALIBRATION: "Calibration",
    Split.TEST: "Test",
}


@dataclass(frozen=True)
class Member:
    """A slide of the cohort, and when its shapes and its label were recorded."""

    slide: SnapshotSlide
    recorded_at: datetime


class Cohort:
    """Every case is in one split. `stored` is a finished evaluation of the version, on any split."""

    def __init__(self, version: ModelVersion, stored: VersionEvaluation | None) -> None:
        self.version = version
        self.project = version.project
        self.stored = stored
        self.test = stored if stored and stored.split == Split.TEST else None
        self.lineage = _lineage(version)

    @property
    def imported(self) -> ModelVersion | None:
        """The version itself or the ancestor that was trained in another project, if there is one."""
        first = self.lineage[-1]
        return None if first.round else first

    @cached_property
    def members(self) -> list[Member]:
        """A slide that several rounds used counts as the latest of them had it."""
        members: dict[int, Member] = {}
        for version in self.lineage:
            if version.round:
                seen = set(version.card.seen_slides)
                for entry in version.round.snapshot.slides:
                    if entry.id in seen:
                        members.setdefault(entry.id, Member(entry, version.round.job.created_at))
        if self.test:
            for entry in self.test.snapshot.slides:
                members.setdefault(entry.id, Member(replace(entry, split=Split.TEST), self.test.created_at))
        return _harmonised(list(members.values()))

    @cached_property
    def splits(self) -> dict[str, list[SnapshotSlide]]:
        """The slides of each split that has any."""
        splits = {}
        for split in SPLIT_TITLES:
            if slides := [member.slide for member in self.members if member.slide.split == split]:
                splits[split] = slides
        return splits

    @property
    def slides(self) -> list[SnapshotSlide]:
        return [member.slide for member in self.members]

    @cached_property
    def class_names(self) -> dict[int, str]:
        """By id, as the version knows them. A class that it does not know has the name that it was recorded under."""
        records = list(self.version.card.classes)
        for version in self.lineage:
            records += version.round.snapshot.classes if version.round else []
        records += self.test.snapshot.classes if self.test else []
        names: dict[int, str] = {}
        for record in records:
            names.setdefault(record.id, record.name)
        return names

    @property
    def new_labs(self) -> set[str]:
        """The laboratories that are known to have given test cases alone."""
        seen = {slide.lab for slide in self.slides if slide.split != Split.TEST}
        if self.imported or "" in seen:
            return set()
        return {slide.lab for slide in self.slides} - seen - {""}

    @property
    def synthetic(self) -> bool:
        return self.project.synthetic or self.version.card.synthetic


def case_ids(slides: list[SnapshotSlide]) -> set[int]:
    return {slide.case_id for slide in slides}


def _lineage(version: ModelVersion) -> list[ModelVersion]:
    """The version, and then each that it continues from."""
    lineage = [version]
    while version.round and version.round.earlier:
        version = version.round.earlier
        lineage.append(version)
    return lineage


def _harmonised(members: list[Member]) -> list[Member]:
    """With one spelling of each laboratory, scanner and stain, and each case in the first split that it was in."""
    slides = [member.slide for member in members]
    labs = usual_spellings(slide.lab for slide in slides)
    scanners = usual_spellings(slide.scanner for slide in slides)
    stains = usual_spellings(slide.stain for slide in slides)
    split_of_case: dict[int, str] = {}
    for slide in sorted(slides, key=lambda slide: list(SPLIT_TITLES).index(slide.split)):
        split_of_case.setdefault(slide.case_id, slide.split)
    harmonised = []
    for member in members:
        slide = replace(
            member.slide,
            split=split_of_case[member.slide.case_id],
            lab=labs[member.slide.lab],
            scanner=scanners[member.slide.scanner],
            stain=stains[member.slide.stain],
        )
        harmonised.append(replace(member, slide=slide))
    return harmonised
