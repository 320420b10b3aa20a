"""A version's calls, as they stand with the project's targets of today."""

from collections import Counter
from dataclasses import asdict, replace

from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import UNTRAINED, CallRule, screens
from training.methods.inference.scan import Summary
from training.predictions.models import Prediction
from training.versions.models import ModelVersion


def call_rule_of(version: ModelVersion) -> CallRule:
    rule = version.card.call_rule
    today = dict(version.project.classes.filter(is_target=True).values_list("id", "name"))
    known = {record.id: record.name for record in version.card.classes if record.is_target}
    added = [name for pk, name in today.items() if pk not in known]
    dropped = [name for pk, name in known.items() if pk not in today]
    untaught = [name for name in rule.unknown_targets if name not in dropped]
    return replace(rule, unknown_targets=[*untaught, *added], former_targets=dropped)


def why_no_negatives(version: ModelVersion) -> str:
    """Empty if it may call a slide negative, or if the project has no such answer."""
    if not screens(version.project.answers):
        return ""
    rule = call_rule_of(version)
    return UNTRAINED if rule.untrained else rule.doubt_about_version(version.card.trained_method.scores_slides)


def set_call(prediction: Prediction, summary: Summary, rule: CallRule) -> None:
    """Unsaved. With the call goes all that it rests on, so that another rule can call the slide again."""
    prediction.call, prediction.reason = rule.call(summary)
    prediction.score = summary.score
    prediction.class_scores = summary.class_scores
    prediction.counts = dict(summary.counts)
    prediction.grounds = {"evidence": asdict(summary.evidence), "flaws": summary.flaws, "inspected": summary.inspected}


def recompute_calls(version: ModelVersion) -> None:
    """After its rule or the targets have changed. Call with the project locked, and request predictions next."""
    rule = call_rule_of(version)
    changed = []
    for prediction in version.predictions.exclude(score=None).defer("named"):
        call = rule.call(_summary_of(prediction))
        if call != (prediction.call, prediction.reason):
            prediction.call, prediction.reason = call
            changed.append(prediction)
    Prediction.objects.bulk_update(changed, ["call", "reason"], batch_size=200)


def _summary_of(prediction: Prediction) -> Summary:
    grounds = prediction.grounds
    return Summary(
        score=prediction.score,
        class_scores=prediction.class_scores,
        counts=Counter(prediction.counts),
        evidence=Evidence(**grounds.get("evidence", {})),
        flaws=grounds.get("flaws", []),
        inspected=grounds.get("inspected", False),
    )
