"""The sentences that lead a report: its result and its scope."""

from coverslip.reports.formatting import (
    as_sentence,
    because_clause,
    format_area,
    format_decimal,
    format_share,
    format_statistic,
    join_with_and,
)
from coverslip.stats.analysis import Results
from coverslip.stats.comparison import Difference, NonInferiority, measure_verdict
from coverslip.stats.intervals import ONE_CASE
from coverslip.wording import counted
from studies.reports.terms import REFERENCES, measure_format

CASE_KINDS = {"sensitivity": "positive case", "specificity": "negative case"}
CLAIMS = {
    "sensitivity": "found {} of {}",
    "specificity": "cleared {} of {}",
    "accuracy": "gave the right answer in {} of {}",
    "auc": "has an area under the ROC curve of {}",
}


def leading_comparison(results: Results) -> NonInferiority | None:
    """The first model against the mean expert, if the study has a model."""
    return results.non_inferiority(results.models[0]) if results.models else None


def headline(results: Results) -> str:
    comparison = leading_comparison(results)
    clause = _model_clause(results, comparison) if comparison else agreement_clause(results)
    conditions = []
    if any(reader.simulated for reader in results.panel.readers):
        conditions.append("with simulated readers")
    if results.study.synthetic:
        conditions.append("on synthetic slides")
    return as_sentence(f"{' '.join(conditions)}, {clause}" if conditions else clause)


def agreement_clause(results: Results) -> str:
    """How far the readers agree, without a capital letter or a full stop."""
    same = results.agreement.percent_agreement
    kappa = results.agreement.fleiss_kappa
    alpha = results.agreement.krippendorff_alpha
    if same.estimate is None:
        return f"agreement is {same.reason}"
    readers = "the two readers" if results.panel.voters == 2 else "two readers"
    opening = f"{readers} gave the same answer to a case {format_share(same.estimate)} of the time"
    if kappa.estimate is None:
        return f"{opening}; kappa is {kappa.reason}"
    scale = "on a scale from 0 for chance to 1 for perfect"
    if results.panel.question.scale == "ordinal" and alpha.estimate is not None:
        value = format_statistic(alpha, format_decimal)
        return f"{opening}; counting near misses, {scale} (Krippendorff’s alpha), they reach {value}"
    return f"{opening}; {scale} (kappa) that is {format_statistic(kappa, format_decimal)}"


def _model_clause(results: Results, comparison: NonInferiority) -> str:
    model = results.models[0]
    name = "the model" if len(results.models) == 1 else f"the model {model.name}"
    if results.study.models[0].chose_cases:
        return _own_findings_clause(results, name)
    if comparison.verdict != "undefined":
        by_consensus = results.lead == "consensus" and not results.ratings
        opening = "by the adjudicated consensus, " if by_consensus else ""
        return opening + _verdict_clause(comparison, name)
    clause = f"this study cannot tell whether {name} is as good as the experts, {_why_undefined(comparison)}"
    if model.auc and model.auc.estimate is not None:
        clause += f"; its area under the ROC curve is {format_statistic(model.auc, format_area)}"
    return clause


def _verdict_clause(comparison: NonInferiority, name: str) -> str:
    margin = f"{100 * comparison.margin:g}"
    claims = claims_clause(comparison)
    expert = "the average expert"
    if comparison.endpoint in (["sensitivity"], ["specificity"]):
        expert += f" in {comparison.endpoint[0]}"
    cannot_tell = f"this study cannot tell whether {name} is as good as {expert}: it {claims}, but"
    if comparison.reason:
        return f"{cannot_tell} {comparison.reason}"
    deciding = _deciding_measure(comparison)
    measure = "area" if deciding == "auc" else deciding
    gap = comparison.measures[deciding].difference
    low = 100 * (gap.low or 0)
    high = 100 * (gap.high or 0)
    if comparison.verdict == "inferior":
        return (
            f"{name} is worse than {expert}, by more than the {margin} points allowed: "
            f"it {claims}, and with 97.5% confidence its {measure} is at least {-high:.1f} points lower"
        )
    if comparison.verdict == "inconclusive":
        return f"{cannot_tell} its {measure} may be up to {-low:.1f} points lower, past the {margin} allowed"
    bound = f"at most {-low:.1f} points worse" if low < 0 else f"at least {low:.1f} points better"
    return (
        f"{name} is as good as {expert}, to within the {margin} points allowed: "
        f"it {claims}, and with 97.5% confidence it is {bound}"
    )


def _deciding_measure(comparison: NonInferiority) -> str:
    """Of the endpoints whose own verdict is the overall one, that with the lowest end of its interval."""
    lows = {}
    for measure in comparison.endpoint:
        difference = comparison.measures[measure]
        verdict, _ = measure_verdict(difference, comparison.margin)
        if verdict == comparison.verdict:
            lows[measure] = difference.difference.low or 0
    return min(lows, key=lambda measure: lows[measure])


def claims_clause(comparison: NonInferiority) -> str:
    """What the model achieved in each endpoint, beside the experts."""
    claims = []
    for measure in comparison.endpoint:
        difference = comparison.measures[measure]
        if difference.first.estimate is None:
            continue
        model, experts = format_both_sides(measure, difference)
        kind = CASE_KINDS.get(measure, "case")
        cases = counted(difference.first.n, kind)
        if measure in CASE_KINDS and cases_of_both_kinds(comparison):
            cases = f"the {kind}s"
        claims.append(f"{CLAIMS[measure].format(model, cases)} (experts {experts})")
    return join_with_and(claims)


def cases_of_both_kinds(comparison: NonInferiority) -> int:
    """How many cases are positive beside one expert and negative beside another, since each has her own reference."""
    if "sensitivity" not in comparison.measures:
        return 0
    counts = {measure: difference.first.n for measure, difference in comparison.measures.items()}
    return counts["sensitivity"] + counts["specificity"] - counts["accuracy"]


def format_both_sides(measure: str, difference: Difference) -> tuple[str, str]:
    number_format = measure_format(measure)
    return number_format(difference.first.estimate or 0), number_format(difference.second.estimate or 0)


def _why_undefined(comparison: NonInferiority) -> str:
    for measure, difference in comparison.measures.items():
        if measure in comparison.endpoint and difference.difference.reason.endswith(ONE_CASE):
            kind = CASE_KINDS.get(measure, "case")
            if difference.difference.n == 1:
                return f"because they could be compared on only one {kind}"
            return f"because all {kind}s on which they could be compared come from one patient"
    return because_clause(comparison.reason)


def _own_findings_clause(results: Results, name: str) -> str:
    model = results.models[0]
    reference = next(iter(model.against))
    right = model.performance.accuracy
    if right.estimate is None:
        return f"how many findings of {name} are right is {right.reason}"
    findings = f"{right.hits:,} of {counted(right.n, 'finding')} of {name}"
    if right.n < model.cases:
        findings += " that it settled"
    return (
        f"{REFERENCES[reference]} confirmed {findings} ({format_statistic(right)}); "
        "what it missed cannot be told from its own findings"
    )


def scope_sentences(results: Results) -> str:
    """The size of the study, what counts as positive, and the reference."""
    panel = results.panel
    readers = counted(panel.voters, "reader")
    text = f"{counted(len(panel.cases), 'case')}, {readers}, {counted(len(panel.votes), 'vote')}."
    positive = panel.question.positive
    if positive is not None and positive.casefold() != "positive":
        or_higher = " or higher" if panel.question.scale == "ordinal" else ""
        text += f" Positive means “{positive}”{or_higher}."
    reference = "truth" if results.ratings else results.lead
    text += f" Judged by {REFERENCES[reference]}"
    if reference == "consensus":
        text += f", with ties settled by {results.study.adjudicator or 'the adjudicator'}"
    return f"{text}. {_coverage_sentence(results)}".strip()


def _coverage_sentence(results: Results) -> str:
    """What became of the cases that the headline does not count. It is empty if there are none."""
    total = len(results.panel.cases)
    comparison = leading_comparison(results)
    if not comparison:
        covered = results.agreement.percent_agreement.n
        reasons = {"that fewer than two readers classified": total - covered}
    else:
        model = results.models[0]
        covered = comparison.measures["auc" if results.ratings else "accuracy"].first.n
        lacking = "without a reference or an expert’s answer"
        if results.study.models[0].chose_cases:
            covered = model.performance.accuracy.n
            lacking = "without a reference or the model’s answer"
        reasons = {
            "that the model learnt from or was tuned on": model.left_out,
            "for which the model has no result": total - model.left_out - model.cases,
            lacking: model.cases - covered,
        }
    if covered in (0, total):
        return ""
    parts = [f"{count:,} {reason}" for reason, count in reasons.items() if count]
    return f"The result rests on {counted(covered, 'case')}, and leaves out {join_with_and(parts)}."
