"""What a scan says about a slide as a whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from training.methods.calls.evidence import Evidence
from training.methods.inference.regions import RegionResult
from training.methods.interface import Found


@dataclass
class Summary:
    """`score` is the share of a field or of all tissue that targets cover, unless the model gives class scores itself.

    `counts` has every class of objects found. `flaws` are of all the tissue if `inspected`, or else of a sample.
    """

    score: float | None = None
    class_scores: dict[str, float] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    evidence: Evidence = field(default_factory=Evidence)
    uncertainty: float | None = None
    objection: str = ""
    has_map: bool = False
    flaws: list[str] = field(default_factory=list)
    inspected: bool = False

    @property
    def count(self) -> int:
        """The findings of targets."""
        return self.evidence.count

    def add(self, objects: Sequence[Found], targets: Sequence[str]) -> list[Found]:
        """Count the objects in, and return those that are findings of targets."""
        self.counts.update(found.name for found in objects if not found.faint)
        of_targets = [found for found in objects if found.name in targets]
        counted = [found for found in of_targets if not found.faint]
        confidence = max([self.evidence.confidence, *(found.score for found in of_targets)])
        self.evidence = replace(self.evidence, confidence=confidence, count=self.count + len(counted))
        return counted

    def add_scores(self, result: RegionResult) -> None:
        """Take in what a region says besides its findings."""
        self.has_map |= result.has_map
        for name, score in result.scores.items():
            self.class_scores[name] = max(score, self.class_scores.get(name, 0.0))
        if result.uncertainty is not None:
            self.uncertainty = max(result.uncertainty, self.uncertainty or 0.0)
