"""The gate decides whether a new version is promoted, by comparing it with the promoted one on the same cases.

A `key` is a `validation_key`. It stands for one set of validation slides with their labels.
"""

from dataclasses import dataclass

from coverslip.records import to_json
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.wording import listed
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.results import Evaluation
from training.rounds.snapshots import build_dataset, with_class_names
from training.versions.cards import evaluate
from training.versions.gate_records import GateResult, Scores
from training.versions.integrity import is_intact
from training.versions.models import ModelVersion
from training.versions.paired_comparison import INCONCLUSIVE, PASSED, WORSE, Comparison, compare_part

MAX_VERDICT_LENGTH = 400


@dataclass(frozen=True)
class _Assessment:
    """What the scores say about a version."""

    validated: bool
    comparisons: list[Comparison]
    comparable: bool
    """It has every part of the promoted version, and those that were scored could be compared."""
    unscored_parts: list[str]
    """The parts that have no score, and are not simply kept from the promoted version."""

    @property
    def outcome(self) -> str:
        """The worst outcome of its comparisons, or empty if there are none."""
        outcomes = [comparison.outcome for comparison in self.comparisons]
        return min(outcomes, key=[WORSE, INCONCLUSIVE, PASSED].index, default="")

    @property
    def figures(self) -> str:
        if not self.comparisons:
            return ""
        return f"{'; '.join(map(str, self.comparisons))}, on the same validation cases."


def extract_scores(version: ModelVersion, evaluation: Evaluation) -> Scores:
    """Each part's gate metric in an evaluation, if it is defined."""
    defined = {metric.key: metric for metric in evaluation.metrics if metric.value.estimate is not None}
    scores = {}
    for part in version.card.parts:
        if metric := defined.get(part.gate_metric):
            scores[part.name] = {"title": metric.title, "estimate": metric.value.estimate, "counts": metric.counts}
    return to_json(scores)


def score_rivals(version: ModelVersion, data: Dataset, key: str, report: Reporter) -> None:
    """Score the earlier versions that this one will be compared with on its validation set, and save their scores.

    Validation cases come in and get corrected, so their older scores say nothing about today's. They are scored on
    today's classes too, and find nothing of one that they have not learnt.
    """
    scores = version.gate_scores[key]
    if not scores:
        return
    has_scales = all(example.image.mpp for example in data.validation)
    few_cases = any(len(part_scores["counts"]) < MIN_CASES_FOR_INTERVAL for part_scores in scores.values())
    for rival in _rivals(version, few_cases):
        comparable = rival.suits_targets(version.target_ids) and (has_scales or not rival.card.mpp)
        if comparable and key not in rival.gate_scores and is_intact(rival):
            rival_data = _in_rival_class_names(data, version, rival)
            evaluation = evaluate(rival, rival_data, key, report, with_pictures=False)
            rival.gate_scores[key] = extract_scores(rival, evaluation)
            rival.save(update_fields=["gate_scores"])


def judge(version: ModelVersion, key: str) -> bool:
    """Return whether the version is to be promoted. Sets its `verdict` and `gate`, but does not save them."""
    earlier = [rival for rival in _once_promoted(version) if not rival.untrained]
    assessment = _assess(version, earlier, key)
    passed, verdict = _decide(version, earlier, assessment)
    version.verdict = verdict.strip()[:MAX_VERDICT_LENGTH]
    version.gate = GateResult(outcome=assessment.outcome, comparisons=to_json(assessment.comparisons))
    return passed


def _once_promoted(version: ModelVersion) -> list[ModelVersion]:
    """The project's other versions that are promoted or have been, newest first."""
    return list(version.project.versions.exclude(promoted_at=None).exclude(pk=version.pk))


def _rivals(version: ModelVersion, few_cases: bool) -> list[ModelVersion]:
    """The promoted version and, under ten cases, whichever was best on each earlier validation set."""
    earlier = _once_promoted(version)
    newest_validated = next((rival for rival in earlier if rival.validated), None)
    best = []
    if few_cases and newest_validated:
        best = [_best_on(key, earlier) for key in newest_validated.gate_scores]
    return [rival for rival in earlier if rival.promoted or rival in best]


def _best_on(key: str, versions: list[ModelVersion]) -> ModelVersion:
    def total_score(version: ModelVersion) -> float:
        return sum(scores["estimate"] for scores in version.gate_scores.get(key, {}).values())

    return max(versions, key=total_score)


def _in_rival_class_names(data: Dataset, version: ModelVersion, rival: ModelVersion) -> Dataset:
    """The data with the rival's class names. It would seem wrong wherever it gives a class its former name."""
    if version.round is None:
        return data
    renamed = with_class_names(version.round.snapshot, rival.card.classes)
    if renamed == version.round.snapshot:
        return data
    return build_dataset(renamed, rival.project)


def _assess(version: ModelVersion, earlier: list[ModelVersion], key: str) -> _Assessment:
    scores = version.gate_scores[key]
    promoted = next((rival for rival in earlier if rival.promoted), None)
    our_parts = _part_origins(version)
    their_parts = _part_origins(promoted) if promoted else {}

    # A part that the promoted version lacks cannot be worse than before.
    shared_parts = [part for part in version.card.parts if part.name in scores and part.name in their_parts]
    comparisons = []
    for part in shared_parts:
        if comparison := compare_part(part, version, earlier, key):
            comparisons.append(comparison)
    all_compared = bool(shared_parts) and len(comparisons) == len(shared_parts)
    has_their_parts = their_parts.keys() <= our_parts.keys()

    changed_parts = [name for name in our_parts if our_parts[name] != their_parts.get(name)]
    return _Assessment(
        validated=bool(scores),
        comparisons=comparisons,
        comparable=all_compared and has_their_parts,
        unscored_parts=[name for name in changed_parts if name not in scores],
    )


def _part_origins(version: ModelVersion) -> dict[str, ModelVersion]:
    """For each of its parts, the version that trained it. Later versions may have kept a part as it was."""
    origins = {}
    for name in version.card.plans:
        origin = version
        while origin.round and origin.round.earlier and origin.card.plans[name].keeps:
            origin = origin.round.earlier
        origins[name] = origin
    return origins


def _decide(version: ModelVersion, earlier: list[ModelVersion], assessment: _Assessment) -> tuple[bool, str]:
    """Whether the version passes, and the verdict that says why. The first rule that applies decides."""
    if version.round and version.round.automatic:
        return False, f"An automatic draft, which only an admin can promote. {assessment.figures}"
    if missing := version.missing_targets():
        if missing.exclude(pk__in=version.found_ids):
            return False, "Not promoted, as it does not know all of today's classes. Start a new round."
        names = listed(map(str, missing))
        return False, f"Not promoted, as it finds {names} but does not count that towards positive. Start a new round."
    if not earlier and assessment.validated:
        return True, "Promoted as the first version."
    if not earlier:
        return True, "Promoted as the first version, but not validated."
    if reason := _why_left_to_admin(version, earlier, assessment):
        return False, reason
    if assessment.outcome == PASSED:
        return True, f"Promoted: {assessment.figures} {_what_is_new(version, earlier)}"
    return False, f"Held as {assessment.outcome}: {assessment.figures} {_what_is_new(version, earlier)}"


def _what_is_new(version: ModelVersion, earlier: list[ModelVersion]) -> str:
    """What it can do and the promoted version cannot, for which an admin may want it even if it is held."""
    promoted = next((rival for rival in earlier if rival.promoted), None)
    if promoted is None:
        return ""
    new_classes = version.project.classes.filter(pk__in=version.found_ids).exclude(pk__in=promoted.found_ids)
    abilities = []
    if new_classes:
        abilities.append(f"finds {listed(map(str, new_classes))}")
    if new_targets := promoted.missing_targets():
        abilities.append(f"counts {listed(map(str, new_targets))} towards positive")
    return f"Unlike version {promoted.number}, it {' and '.join(abilities)}." if abilities else ""


def _why_left_to_admin(version: ModelVersion, earlier: list[ModelVersion], assessment: _Assessment) -> str:
    """Why the comparisons cannot decide, or empty if they can."""
    if not version.round:
        return f"Only an admin lets an imported model replace the promoted one. {assessment.figures}"
    if any(rival.number > version.number for rival in earlier):
        return "Not promoted, as a later round has been promoted meanwhile."
    if not assessment.validated:
        return "Not validated, as there are no validation cases to score it on. An admin can promote it."
    if any(rival.promoted and not rival.suits_targets(version.target_ids) for rival in earlier):
        return "It cannot be compared with the promoted version, which has other classes. Promote it if it is good."
    if not assessment.comparable:
        return (
            "It cannot be compared with the promoted version, which learnt another task or is damaged. "
            "An admin decides."
        )
    if assessment.unscored_parts and assessment.outcome == PASSED:
        parts = listed(assessment.unscored_parts)
        return f"Its {parts} is not validated, as no validation case has labels for it. An admin decides."
    return ""
