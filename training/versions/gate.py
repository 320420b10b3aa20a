"""The gate: a new version against the promoted one, case by case on the same validation cases."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from coverslip.records import to_json
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, RESAMPLES
from coverslip.wording import listed
from training.methods.data import Dataset
from training.methods.interface import Part, Reporter
from training.methods.results import Evaluation
from training.rounds.snapshot_records import Snapshot
from training.rounds.snapshots import dataset_of, in_class_names
from training.versions.cards import evaluate
from training.versions.integrity import is_intact
from training.versions.models import ModelVersion

FEW_CASES_MARGIN = 0.01
PASSED, WORSE, INCONCLUSIVE = "passed", "worse", "inconclusive"
Scores = dict[str, dict[str, Any]]
"""For each part whose gate metric is defined: the metric's title and estimate, and each case's counts."""


@dataclass(frozen=True)
class Comparison:
    """`low` and `high` bound the difference, and are empty under ten cases. `worse` has the largest losses first."""

    title: str
    rival: int
    before: float
    after: float
    cases: int
    margin: float
    worse: list[dict[str, Any]]
    low: float | None = None
    high: float | None = None

    @property
    def outcome(self) -> str:
        if self.low is None or self.high is None:
            return PASSED if self.after >= self.before - self.margin - 1e-9 else WORSE
        return PASSED if self.low > -self.margin else WORSE if self.high < 0 else INCONCLUSIVE

    def __str__(self) -> str:
        spread = f" (difference {self.low:+.3f} to {self.high:+.3f})" if self.low is not None else ""
        return f"{self.title} {self.after:.3f} against {self.before:.3f} for version {self.rival}{spread}"


def scores_of(version: ModelVersion, evaluation: Evaluation) -> Scores:
    defined = {metric.key: metric for metric in evaluation.metrics if metric.value.estimate is not None}
    scores = {}
    for part in version.card.parts:
        if metric := defined.get(part.gate_metric):
            scores[part.name] = {"title": metric.title, "estimate": metric.value.estimate, "counts": metric.counts}
    return to_json(scores)


def score_rivals(version: ModelVersion, data: Dataset, key: str, report: Reporter) -> None:
    """Validation cases come in and get corrected, so older scores say nothing about today's. Score them again."""
    has_scales = all(example.image.mpp for example in data.validation)
    few = any(len(each["counts"]) < MIN_CASES_FOR_INTERVAL for each in version.gate_scores[key].values())
    for rival in _rivals(version, few) if version.gate_scores[key] else []:
        comparable = rival.target_ids == version.target_ids and (has_scales or not rival.card.mpp)
        if comparable and key not in rival.gate_scores and is_intact(rival):
            own = _in_names_of(rival, version.round.snapshot) if version.round else None
            rival.gate_scores[key] = scores_of(rival, evaluate(rival, own or data, key, report, with_pictures=False))
            rival.save(update_fields=["gate_scores"])


def _in_names_of(rival: ModelVersion, snapshot: Snapshot) -> Dataset | None:
    """If classes have been renamed since its round: it would seem wrong wherever it gives an old name."""
    renamed = in_class_names(snapshot, rival.class_ids)
    return None if renamed == snapshot else dataset_of(renamed, rival.project)


def _once_promoted(version: ModelVersion) -> list[ModelVersion]:
    return list(version.project.versions.exclude(promoted_at=None).exclude(pk=version.pk))


def _rivals(version: ModelVersion, few_cases: bool) -> list[ModelVersion]:
    """The promoted version and, for the rule under ten cases, whichever was best on each earlier validation set."""
    earlier, best = _once_promoted(version), []
    latest = next((each for each in earlier if each.validated), None)
    for key in latest.gate_scores if latest and few_cases else ():
        best.append(max(earlier, key=lambda each: sum(s["estimate"] for s in each.gate_scores.get(key, {}).values())))
    return [each for each in earlier if each.promoted or each in best]


def judge(version: ModelVersion, key: str) -> bool:
    """Put the verdict on the version, unsaved, and return whether it is to be promoted."""
    scores, earlier = version.gate_scores[key], [each for each in _once_promoted(version) if not each.untrained]
    ours = {name: _trainer_of(name, version) for name in version.card.plans}
    theirs = {name: _trainer_of(name, each) for each in earlier if each.promoted for name in each.card.plans}
    unscored = [name for name in ours if name not in scores and ours[name] != theirs.get(name)]
    shared = scores.keys() & theirs.keys()  # a part that the promoted version lacks cannot be worse than before
    found = [_compare(part, version, earlier, key) for part in version.card.parts if part.name in shared]
    comparisons = [each for each in found if each]
    outcomes = {each.outcome for each in comparisons}
    outcome = next((each for each in (WORSE, INCONCLUSIVE, PASSED) if each in outcomes), "")
    figures = f"{'; '.join(map(str, comparisons))}, on the same validation cases."
    passed = False
    if version.round and version.round.automatic:
        verdict = f"An automatic draft, which only an admin can promote. {figures if comparisons else ''}"
    elif version.project.classes.filter(is_target=True).exclude(pk__in=version.target_ids):
        verdict = "Not promoted, as it does not know all of today's targets. Start a new round."
    elif not earlier:
        passed, verdict = True, f"Promoted as the first version{'.' if scores else ', but not validated.'}"
    elif not version.round:
        verdict = f"Only an admin lets an imported model replace the promoted one. {figures if comparisons else ''}"
    elif any(each.number > version.number for each in earlier):
        verdict = "Not promoted, as a later round has been promoted meanwhile."
    elif not scores:
        verdict = "Not validated, as there are no validation cases to score it on. An admin can promote it."
    elif any(rival.promoted and rival.target_ids != version.target_ids for rival in earlier):
        verdict = "It cannot be compared with the promoted version, which has other targets. Promote it if it is good."
    elif not found or len(comparisons) < len(found) or theirs.keys() - ours.keys():
        verdict = (
            "It cannot be compared with the promoted version, which learnt another task or is damaged. "
            "An admin decides."
        )
    elif unscored and outcome == PASSED:
        verdict = f"Its {listed(unscored)} is not validated, as no validation case has labels for it. An admin decides."
    else:
        passed = outcome == PASSED
        verdict = f"Promoted: {figures}" if passed else f"Held as {outcome}: {figures}"
    version.verdict = verdict.strip()[:400]
    version.gate = {"outcome": outcome, "comparisons": [asdict(each) for each in comparisons]}
    return passed


def _trainer_of(part: str, version: ModelVersion) -> ModelVersion:
    """The version that trained a part, which later ones may have kept as it was."""
    while version.round and version.round.earlier and version.card.plans[part].keeps:
        version = version.round.earlier
    return version


def _compare(part: Part, version: ModelVersion, earlier: list[ModelVersion], key: str) -> Comparison | None:
    ours = version.gate_scores[key][part.name]
    scored = {each: each.gate_scores.get(key, {}).get(part.name, {}) for each in earlier}
    rivals = [each for each in earlier if scored[each].get("title") == ours["title"]]
    if (promoted := next((each for each in rivals if each.promoted), None)) is None:
        return None
    cases = sorted(ours["counts"].keys() & scored[promoted]["counts"].keys())
    few = len(cases) < MIN_CASES_FOR_INTERVAL
    rival = max(rivals, key=lambda each: scored[each]["estimate"]) if few else promoted
    theirs = scored[rival]
    cases = [case for case in cases if case in theirs["counts"]]
    # Resampling must not depend on the ids of the cases, which differ between installations.
    cases.sort(key=lambda case: (list(theirs["counts"][case]), list(ours["counts"][case])))
    before, after = (np.array([side["counts"][case] for case in cases], float) for side in (theirs, ours))

    def values(rows: Any) -> tuple[float | None, float | None]:
        return part.gate_value(before[rows]), part.gate_value(after[rows])

    worse = []
    for index, case in enumerate(cases):
        was, now = values([index])
        # Without any target and any call, a case's own figure is undefined; calling something there is a loss too.
        if now is not None and now < (1.0 if was is None else was) - 0.005:
            worse.append({"case": case, "before": was, "after": now})
    worse.sort(key=lambda each: each["after"] - (1.0 if each["before"] is None else each["before"]))
    figures = (ours["title"], rival.number, theirs["estimate"], ours["estimate"], len(cases))
    if few:
        return Comparison(*figures, FEW_CASES_MARGIN, worse)
    pairs = map(values, np.random.default_rng(0).integers(len(cases), size=(RESAMPLES, len(cases))))
    low, high = np.percentile([now - was for was, now in pairs if was is not None and now is not None], [2.5, 97.5])
    return Comparison(*figures, version.project.gate_margin, worse, float(low), float(high))
