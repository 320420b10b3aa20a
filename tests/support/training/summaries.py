"""What a model might see on a flawless slide, and a rule that lacks nothing for a negative call."""

from training.methods.calls.evidence import Evidence
from training.methods.calls.rule import CallRule
from training.methods.data import overall_score
from training.methods.inference.summary import Summary

FINDING_AREA = 100
EARNING = CallRule(0.0025, validated=True, negative_evidence=Evidence(0.4), reference=object())


def found(count, confidence=None):
    confidence = 0.8 * bool(count) if confidence is None else confidence
    evidence = Evidence(confidence, count, FINDING_AREA * count)
    return Summary(evidence.area / 256**2, evidence=evidence, inspected=True)


def scored(**scores):
    score = overall_score(scores)
    return Summary(score, scores, evidence=Evidence(score), inspected=True)
