"""The cautions below a report's headline: what one must know to read its figures rightly."""

from collections.abc import Iterator

from coverslip.stats.analysis import Results
from coverslip.stats.panel import MISSING
from coverslip.wording import counted, listed
from studies.reports.headline import agreement_clause, leading_comparison

MAX_FLAGS = 5


def cautions(results: Results) -> list[str]:
    return [
        *_reader_cautions(results),
        *_model_cautions(results),
        *_reference_cautions(results),
        *_sample_cautions(results),
        *_verdict_cautions(results),
    ]


def _reader_cautions(results: Results) -> Iterator[str]:
    readers = results.panel.readers
    simulated = [reader.name for reader in readers if reader.simulated]
    if simulated:
        who = "All readers" if len(simulated) == len(readers) else f"Some readers ({listed(simulated)})"
        yield f"{who} are simulated, so these figures say nothing about people or about the model’s accuracy."
    flagged = [f"{reader.name} {reader.flag.rstrip('.')}" for reader in readers if reader.flag]
    if flagged:
        reason = " A model agrees more with whoever taught it." if results.models else ""
        yield f"Flagged (†): {listed(flagged, MAX_FLAGS)}.{reason}"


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
    if comparison.verdict == "inconclusive":
        yield "The model is not shown to be worse, either. More cases or experts would narrow the doubt."
    shares = [comparison.measures[measure].first for measure in comparison.endpoint if measure != "auc"]
    if not all(round(share.n * (share.estimate or 0.0), 6).is_integer() for share in shares):
        yield (
            "The model’s shares above are no whole numbers of cases: it is compared with each expert on the cases "
            "that this expert classified, and the results are averaged."
        )
