"""Calling slides by a version's rule, adjusted to the project's current targets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from django.db.models import Q

from coverslip.wording import listed
from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import NOT_INSPECTED, UNTRAINED, CallRule, is_screening_task
from training.methods.inference.summary import Summary
from training.predictions.class_names import current_names
from training.predictions.models import Prediction
from training.versions.models import ModelVersion

# A prediction that would be negative, had its slide been checked for flaws. Only the stored reason says so: `grounds`
# lacks the doubts about the version, and is empty in rows of 0.1.0. So rewording the sentence takes a migration.
AWAITS_INSPECTION = Q(reason=NOT_INSPECTED)

NOT_YET_RECALIBRATED = (
    "This version is from an earlier release, and calls nothing negative until it has been calibrated again. "
    "That happens by itself when it makes the calls."
)


@dataclass(frozen=True)
class _CurrentCallRule(CallRule):
    """It also knows today's names of the classes, which have no place on a card.

    `uncounted_targets` are classes that it finds, and that have become targets since its training.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    uncounted_targets: Sequence[str] = ()

    def name_today(self, card_name: str) -> str:
        return self.names.get(card_name, card_name)

    def doubt_about_version(self, scores_slides: bool) -> str:
        if self.uncounted_targets and not self.unknown_targets:
            return (
                f"This version finds {listed(self.uncounted_targets)}, but was trained before that counted towards "
                "positive. Start a new round to call slides by it; that takes no new shapes."
            )
        return super().doubt_about_version(scores_slides)


def awaits_inspection(prediction: Prediction) -> bool:
    return prediction.reason == NOT_INSPECTED


def current_call_rule(version: ModelVersion) -> CallRule:
    """The version's call rule, told which targets the project has added, dropped or renamed since its training."""
    rule = version.card.call_rule
    current_targets = dict(version.project.classes.filter(is_target=True).values_list("id", "name"))
    trained_targets = {record.id: record.name for record in version.card.classes if record.is_target}
    found_ids = version.found_ids
    added = [name for class_id, name in current_targets.items() if class_id not in found_ids]
    found_but_uncounted = set(found_ids) - trained_targets.keys()
    uncounted = [name for class_id, name in current_targets.items() if class_id in found_but_uncounted]
    dropped = [name for class_id, name in trained_targets.items() if class_id not in current_targets]
    names = current_names(version)
    never_learnt = [names.get(name, name) for name in rule.unknown_targets if name not in dropped]
    adjusted = replace(
        rule, unknown_targets=[*never_learnt, *added], former_targets=dropped, asked=bool(current_targets)
    )
    return _CurrentCallRule(**vars(adjusted), names=names, uncounted_targets=uncounted)


def explain_no_negatives(version: ModelVersion) -> str:
    """Why the version calls no slide negative. Empty if it may, or if the project has no such answer."""
    if not is_screening_task(version.project.answers):
        return ""
    rule = current_call_rule(version)
    if rule.untrained:
        return UNTRAINED
    if version.card.format == 1:
        return NOT_YET_RECALIBRATED
    return rule.doubt_about_version(version.card.trained_method.scores_slides)


def set_call(prediction: Prediction, summary: Summary, rule: CallRule) -> None:
    """Set the call and all that it rests on, so that another rule can call the slide again. Does not save."""
    prediction.call, prediction.reason = rule.call(summary)
    prediction.score = summary.score
    prediction.class_scores = summary.class_scores
    prediction.counts = dict(summary.counts)
    prediction.grounds = {"evidence": asdict(summary.evidence), "flaws": summary.flaws, "inspected": summary.inspected}


def recompute_calls(version: ModelVersion) -> None:
    """Call the version's slides again, after its rule or the targets have changed.

    Call with the project locked, and request predictions next.
    """
    rule = current_call_rule(version)
    changed = []
    for prediction in version.predictions.finished().defer("named"):
        call, reason = rule.call(_stored_summary(prediction))
        if call != prediction.call or reason != prediction.reason:
            prediction.call = call
            prediction.reason = reason
            changed.append(prediction)
    Prediction.objects.bulk_update(changed, ["call", "reason"], batch_size=200)


def _stored_summary(prediction: Prediction) -> Summary:
    grounds = prediction.grounds
    return Summary(
        score=prediction.score,
        objection=prediction.reason if prediction.score is None else "",
        class_scores=prediction.class_scores,
        counts=Counter(prediction.counts),
        evidence=Evidence(**grounds.get("evidence", {})),
        flaws=grounds.get("flaws", []),
        inspected=grounds.get("inspected", False),
    )
