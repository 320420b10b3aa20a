"""The cautions below a report's headline: what one must know to read its figures rightly."""

from collections.abc import Iterator

from coverslip.reports.formatting import because_clause, join_with_and
from coverslip.stats.analysis import Results
from coverslip.stats.comparison import MIN_UNITS_FOR_CLAIM, NonInferiority
from coverslip.stats.model_performance import FLATTERED, WITHOUT_OWN_VOTE
from coverslip.stats.panel import MISSING
from coverslip.wording import counted, listed
from studies.reports.headline import agreement_clause, cases_of_both_kinds, claims_clause, leading_comparison
from studies.reports.second_arm import dropout_cautions
from studies.reports.terms import MAX_NAMES

FAIR_VERDICTS = {
    "non-inferior": "By that, it is as good as the average expert, to within the margin.",
    "inferior": "By that, it is worse than the average expert, by more than the margin.",
    "inconclusive": "By that, the study cannot tell whether it is as good as the average expert.",
}


def cautions(results: Results) -> list[str]:
    return [
        *_synthetic_cautions(results),
        *_reader_cautions(results),
        *_unfinished_cautions(results),
        *dropout_cautions(results),
        *_model_cautions(results),
        *_reference_cautions(results),
        *_sample_cautions(results),
        *_verdict_cautions(results),
    ]


def _synthetic_cautions(results: Results) -> Iterator[str]:
    if results.study.synthetic:
        yield "The slides and their labels are synthetic, so these figures say nothing about real samples."


def _reader_cautions(results: Results) -> Iterator[str]:
    readers = results.panel.readers
    simulated = [reader.name for reader in readers if reader.simulated]
    if simulated:
        who = "All readers" if len(simulated) == len(readers) else f"Some readers ({listed(simulated)})"
        yield f"{who} are simulated, so these figures say nothing about people or about the model’s accuracy."
    flagged = [f"{reader.name} {reader.flag.rstrip('.')}" for reader in readers if reader.flag]
    if flagged:
        reason = " A model agrees more with whoever taught it." if results.models else ""
        yield f"Flagged (†): {listed(flagged, MAX_NAMES)}.{reason}"


def _unfinished_cautions(results: Results) -> Iterator[str]:
    panel = results.panel
    total = len(panel.cases)
    unfinished = []
    for reader, votes in zip(panel.readers, panel.vote_counts.tolist(), strict=True):
        if votes < total:
            unfinished.append(f"{reader.name} ({votes:,} of {total:,})")
    if not unfinished:
        return
    text = f"Not everybody read every case: {listed(unfinished, MAX_NAMES)}."
    if len(set(panel.vote_counts.tolist()) - {0}) > 1:
        text += " In an average, a reader of few cases weighs as much as a reader of many."
    yield text


def _model_cautions(results: Results) -> Iterator[str]:
    for model in results.models:
        if model.left_out:
            cases = counted(model.left_out, "case")
            yield f"{model.name} learnt from or was tuned on {cases}, left out of all its figures."
        unanswered = len(results.panel.cases) - model.left_out - model.cases
        if unanswered:
            yield f"{model.name} has no result for {counted(unanswered, 'case')}, left out of all its figures."


def _reference_cautions(results: Results) -> Iterator[str]:
    consensus = results.consensus
    if consensus.ties:
        yield _ties_caution(results)
    if results.lead == "consensus" and not results.ratings:
        yield _adjudication_caution(results)
    if consensus.weighed:
        yield f"Dawid-Skene settled {counted(consensus.weighed, 'even split')} by trusting some experts more."
    uses_truth = results.lead == "truth" or results.ratings
    unknown = int((results.panel.truth == MISSING).sum())
    if uses_truth and unknown:
        yield f"The truth is unknown for {counted(unknown, 'case')}, left out wherever it is the reference."


def _ties_caution(results: Results) -> str:
    consensus = results.consensus
    text = f"The experts were evenly split on {counted(len(consensus.ties), 'case')}"
    if not consensus.adjudicated:
        return f"{text}: no consensus."
    text += f"; {results.study.adjudicator or 'the adjudicator'} settled {consensus.adjudicated:,}"
    unsettled = len(consensus.ties) - consensus.adjudicated
    if unsettled:
        text += f", leaving {unsettled:,} with no consensus"
    return f"{text}."


def _adjudication_caution(results: Results) -> str:
    text = "The experts are judged by a reference that they helped to make, which flatters them"
    fair = results.models[0].other_comparisons.get(WITHOUT_OWN_VOTE) if results.models else None
    if fair is None:
        return f"{text}. The table “Against the consensus of the other experts” is free of that."
    if fair.verdict == "undefined":
        return f"{text} and not the model. A comparison without that advantage fails, {because_clause(fair.reason)}."
    return (
        f"{text} and not the model. With each expert, and the model beside her, judged by the other experts alone, "
        f"the model {claims_clause(fair)}. {FAIR_VERDICTS[fair.verdict]}"
    )


def _sample_cautions(results: Results) -> Iterator[str]:
    panel = results.panel
    if panel.patients is not None:
        patients = counted(int(panel.patients.max()) + 1, "patient")
        yield f"The cases come from {patients}. The intervals allow for one patient’s cases being alike."
    if len(panel.detailed_readers) < len(panel.readers):
        yield f"Only the {len(panel.detailed_readers)} readers with the most votes have figures of their own."


def _verdict_cautions(results: Results) -> Iterator[str]:
    comparison = leading_comparison(results)
    if not comparison or results.study.models[0].chose_cases:
        return
    if comparison.verdict == "undefined":
        if results.agreement.percent_agreement.estimate is not None:
            yield f"What the study does show: {agreement_clause(results)}."
        return
    if comparison.verdict == "inconclusive" and comparison.reason != FLATTERED:
        yield f"{_doubt_sentence(results, comparison)} More cases or experts would narrow the doubt."
    if disputed := cases_of_both_kinds(comparison):
        yield (
            "Each expert, and the model beside her, is judged by the other experts. So the tables count "
            f"{counted(disputed, 'disputed case')} among both the positive and the negative cases."
        )
        return
    shares = [comparison.measures[measure].first for measure in comparison.endpoint if measure != "auc"]
    if not all(round(share.n * (share.estimate or 0.0), 6).is_integer() for share in shares):
        yield (
            "The model’s shares above are no whole numbers of cases: it is compared with each expert on the cases "
            "that this expert classified, and the results are averaged."
        )


def _doubt_sentence(results: Results, comparison: NonInferiority) -> str:
    """An interval can cross the margin and still lie wholly below zero."""
    worse = []
    for measure in comparison.endpoint:
        difference = comparison.measures[measure]
        if difference.units >= MIN_UNITS_FOR_CLAIM and (difference.difference.high or 0) < 0:
            worse.append("area" if measure == "auc" else measure)
    if not worse:
        return "The model is not shown to be worse, either."
    by = "By this reference, the" if results.lead == "consensus" else "The"
    return f"{by} model is clearly below the average expert in {join_with_and(worse)}; the doubt is by how much."
