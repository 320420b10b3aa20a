"""The sentences that lead a report: its result, the effect of the model's help, and its scope."""

from coverslip.stats.analysis import Results
from coverslip.stats.comparison import Difference, NonInferiority, measure_verdict
from coverslip.stats.intervals import ONE_CASE, Statistic
from coverslip.wording import counted
from studies.reports.formatting import (
    REFERENCES,
    because_clause,
    format_area,
    format_decimal,
    format_share,
    format_statistic,
    join_with_and,
    measure_format,
)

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
    if any(reader.simulated for reader in results.panel.readers):
        return f"With simulated readers, {clause}."
    return f"{clause[0].upper()}{clause[1:]}."


def agreement_clause(results: Results) -> str:
    """How far the readers agree, without a capital letter or a full stop."""
    same = results.agreement.percent_agreement
    kappa = results.agreement.fleiss_kappa
    alpha = results.agreement.krippendorff_alpha
    if same.estimate is None:
        return f"agreement is {same.reason}"
    readers = "the two readers" if len(results.panel.readers) == 2 else "two readers"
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
        return _verdict_clause(comparison, name)
    clause = f"this study cannot tell whether {name} is as good as the experts, {_why_undefined(comparison)}"
    if model.auc and model.auc.estimate is not None:
        clause += f"; its area under the ROC curve is {format_statistic(model.auc, format_area)}"
    return clause


def _verdict_clause(comparison: NonInferiority, name: str) -> str:
    margin = f"{100 * comparison.margin:g}"
    claims = _claims(comparison)
    deciding = _deciding_measure(comparison)
    measure = "area" if deciding == "auc" else deciding
    gap = comparison.measures[deciding].difference
    low = 100 * (gap.low or 0)
    high = 100 * (gap.high or 0)
    if comparison.verdict == "inferior":
        return (
            f"{name} is worse than the average expert, by more than the {margin} points allowed: "
            f"it {claims}, and with 97.5% confidence its {measure} is at least {-high:.1f} points lower"
        )
    if comparison.verdict == "inconclusive":
        return (
            f"this study cannot tell whether {name} is as good as the average expert: "
            f"it {claims}, but its {measure} may be up to {-low:.1f} points lower, past the {margin} allowed"
        )
    bound = f"at most {-low:.1f} points worse" if low < 0 else f"at least {low:.1f} points better"
    return (
        f"{name} is as good as the average expert, to within the {margin} points allowed: "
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


def _claims(comparison: NonInferiority) -> str:
    """What the model achieved in each endpoint, beside the experts."""
    claims = []
    for measure in comparison.endpoint:
        difference = comparison.measures[measure]
        if difference.first.estimate is None:
            continue
        model, experts = _format_both_sides(measure, difference)
        cases = counted(difference.first.n, CASE_KINDS.get(measure, "case"))
        claims.append(f"{CLAIMS[measure].format(model, cases)} (experts {experts})")
    return join_with_and(claims)


def _format_both_sides(measure: str, difference: Difference) -> tuple[str, str]:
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
    readers = counted(int((panel.vote_counts > 0).sum()), "reader")
    text = f"{counted(len(panel.cases), 'case')}, {readers}, {counted(len(panel.votes), 'vote')}."
    positive = panel.question.positive
    if positive is not None and positive.casefold() != "positive":
        or_higher = " or higher" if panel.question.scale == "ordinal" else ""
        text += f" Positive means “{positive}”{or_higher}."
    reference = "truth" if results.ratings else results.lead
    return f"{text} Judged by {REFERENCES[reference]}."


def assistance_sentence(results: Results) -> str:
    """What the model's help changed. It is empty for a study without a second arm."""
    if not results.assistance:
        return ""
    change = results.assistance.overall
    gap = results.ratings.assisted if results.ratings else change.differences["accuracy"]
    clauses = []
    if gap and gap.difference.estimate is not None:
        title = "area under the ROC curve" if results.ratings else "accuracy"
        after, before = _format_both_sides("auc" if results.ratings else "accuracy", gap)
        significance = _significance(gap.difference, 0, above="gain", below="loss")
        clauses.append(f"readers’ {title} went from {before} to {after} ({significance})")
    time_ratio = change.time_ratio.estimate
    if time_ratio is not None:
        direction = "more" if time_ratio > 1 else "less"
        significance = _significance(change.time_ratio, 1, above="rise", below="saving")
        clauses.append(f"a case took {abs(time_ratio - 1):.0%} {direction} time ({significance})")
    if not clauses:
        return "The effect of the model’s help is undefined, because too few cases were read in both arms."
    return f"With the model’s help, {join_with_and(clauses)}."


def _significance(statistic: Statistic, no_effect: float, *, above: str, below: str) -> str:
    """Words for whether the interval lies above the value of no effect, below it, or around it."""
    if (statistic.low or 0) > no_effect:
        return f"a clear {above}"
    if (statistic.high or 0) < no_effect:
        return f"a clear {below}"
    return "which may be chance"
