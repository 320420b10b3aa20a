"""The paragraph on methods that ends a report, ready for a paper."""

from collections.abc import Iterator
from importlib.metadata import version

from coverslip.reports.formatting import because_clause, format_percent, join_with_and
from coverslip.stats.analysis import Results
from coverslip.stats.comparison import NonInferiority
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.stats.study import EXPERT
from coverslip.wording import counted, listed
from studies.reports.headline import leading_comparison
from studies.reports.second_arm import second_arm_methods

CONSENSUS = {
    "median": "the median of the experts’ answers",
    "majority": "the answer that most experts gave",
    "dawid-skene": "the most probable answer under Dawid and Skene’s model of the experts’ votes",
}
SCORED_AGAINST = {
    "truth": "the known truth",
    "consensus": "the adjudicated consensus, on the cases that at least two experts classified",
    "others": "the consensus of the experts other than that reader",
}


def methods_paragraph(results: Results) -> str:
    sentences = [
        *(["The slides and their labels were synthetic."] if results.study.synthetic else []),
        *results.study.design,
        *_votes_sentences(results),
        *_agreement_sentences(results),
        *_accuracy_sentences(results),
        *_model_sentences(results),
        *second_arm_methods(results),
    ]
    if results.panel.patients is not None:
        sentences.append(
            "Since some patients gave several cases, the patient was the unit of all variances, and McNemar’s and "
            "DeLong’s tests were withheld."
        )
    sentences.append("Intervals are two-sided at 95% and not adjusted for multiple comparisons.")
    sentences.append(f"The analysis used Coverslip {version('coverslip')}.")
    return " ".join(sentences)


def _votes_sentences(results: Results) -> Iterator[str]:
    panel = results.panel
    article = "an" if panel.question.scale == "ordinal" else "a"
    yield (
        f"In all, {_describe_readers(results)} gave {counted(len(panel.votes), 'vote')} on "
        f"{counted(len(panel.cases), 'case')}, on {article} {panel.question.scale} scale ({listed(panel.answers, 12)})."
    )
    if absent := len(panel.readers) - panel.voters:
        yield f"A further {counted(absent, 'reader')} gave no vote."
    total = len(panel.cases)
    if partial := int(((panel.vote_counts > 0) & (panel.vote_counts < total)).sum()):
        yield f"Of those who voted, {partial:,} did not read every case; missing votes were not imputed."
    if any(results.consensus.answers.values()) or results.consensus.ties:
        yield _consensus_sentence(results)
    unclassified = len(panel.votes) - len(panel.classified(panel.votes))
    if unclassified:
        yield f"“Not classifiable” ({counted(unclassified, 'vote')}) was treated as missing unless stated."


def _consensus_sentence(results: Results) -> str:
    consensus = results.consensus
    text = f"The consensus was {CONSENSUS[consensus.method]}"
    if not consensus.ties:
        return f"{text}."
    splits = counted(len(consensus.ties), "even split")
    if not consensus.adjudicated:
        return f"{text}; {splits} had no consensus."
    rest = ", and the rest had no consensus" if consensus.adjudicated < len(consensus.ties) else ""
    return f"{text}; of {splits}, an adjudicator settled {consensus.adjudicated:,}{rest}."


def _describe_readers(results: Results) -> str:
    panel = results.panel
    text = counted(panel.voters, "reader")
    simulated = sum(panel.readers[reader].simulated for reader in panel.vote_counts.nonzero()[0])
    if simulated:
        text += f" ({simulated} simulated)"
    if set(results.groups) - {EXPERT}:
        groups = [f"{name} ({group.readers})" for name, group in results.groups.items()]
        text += f" in the groups {join_with_and(groups)}"
    return text


def _agreement_sentences(results: Results) -> Iterator[str]:
    same = results.agreement.percent_agreement
    if same.estimate is None:
        yield f"Agreement could not be measured, {because_clause(same.reason)}."
        return
    question = results.panel.question
    is_ordinal = question.scale == "ordinal"
    if is_ordinal:
        coefficients = (
            "Krippendorff’s ordinal alpha, Gwet’s AC1 and quadratic AC2, and Cohen’s kappa for each pair "
            "(plain, linear and quadratic)"
        )
    else:
        coefficients = "Krippendorff’s nominal alpha, Gwet’s AC1, and Cohen’s kappa for each pair"
    yield (
        "Agreement was measured as pairwise percent agreement, Fleiss’ kappa (in Gwet’s form, which allows for missing "
        f"votes), {coefficients}, with score intervals from linearised variances, conditional on these readers."
    )
    if is_ordinal and question.unordered:
        yield f"Weighted coefficients left out the unordered answers ({listed(question.unordered, 12)})."


def _accuracy_sentences(results: Results) -> Iterator[str]:
    if results.ratings:
        yield (
            "Each reader’s ratings gave an empirical ROC curve against the known truth; its area has DeLong’s "
            "interval, and the mean area an Obuchowski-Rockette interval with jackknife covariances."
        )
        return
    if not any(reader.against[results.lead].accuracy.n for reader in results.readers):
        yield "No reader could be scored, because no case had both an answer and a reference."
        return
    yield f"Each reader was scored against {SCORED_AGAINST[results.lead]}, with Wilson intervals."
    if any(group.readers > 1 for group in results.groups.values()):
        yield "A group’s figure is the mean over its readers, with readers and cases as random effects."
    if results.lead == "consensus":
        yield (
            "Since this reference incorporates the experts’ own votes, it favours them; they were also scored against "
            "the consensus of the other experts, without adjudications."
        )
    if results.panel.is_positive is not None:
        prevalence = format_percent(results.study.prevalence or USUAL_PREVALENCE)
        if results.study.prevalence:
            yield f"Predictive values assume a prevalence of {prevalence}."
        yield f"Saved time is the share of samples called negative at a prevalence of {prevalence}."


def _model_sentences(results: Results) -> Iterator[str]:
    comparison = leading_comparison(results)
    if not comparison:
        return
    if results.study.models[0].chose_cases:
        yield (
            "Since the model chose the cases, only the share of its findings that were right was measured, and not "
            "its sensitivity, specificity or non-inferiority."
        )
        return
    yield from _non_inferiority_sentences(results, comparison)
    if results.models_with_answers and not results.ratings:
        yield "A case that the model could not judge counted as its error."
    for model in results.models:
        if model.threshold is not None:
            yield f"{model.name} called scores of {model.threshold:g} or more positive."
        if model.left_out:
            yield f"Cases used to train or tune {model.name} ({model.left_out:,}) were excluded from its figures."
    if not results.ratings and any(beside.differences["accuracy"].mcnemar for beside in results.models[0].beside):
        yield "The model was compared with single readers by the exact McNemar test."
    has_area = any(model.auc and model.auc.estimate is not None for model in results.models)
    if has_area and results.panel.patients is None:
        yield "The variances of areas under models’ ROC curves are DeLong’s."


def _non_inferiority_sentences(results: Results, comparison: NonInferiority) -> Iterator[str]:
    endpoint = join_with_and(comparison.endpoint).replace("auc", "the area under the ROC curve")
    if len(comparison.endpoint) > 1:
        endpoint = f"both {endpoint}"
    margin = f"a margin of {100 * comparison.margin:g} percentage points"
    if comparison.verdict == "undefined":
        yield f"Non-inferiority on {endpoint}, with {margin}, could not be tested, {because_clause(comparison.reason)}."
        return
    yield (
        f"Non-inferiority was tested on {endpoint}, as the model minus the mean expert on the same cases and against "
        f"the same reference, with {margin} at a one-sided level of 0.025. Readers and cases were random effects "
        "(Obuchowski-Rockette, with jackknife covariances and Hillis’ degrees of freedom), and the interval was formed "
        "from these variances by Newcombe’s square-and-add method."
    )
    if results.lead == "consensus" and not results.ratings:
        yield "The model was called inferior only if it was so against the consensus of the other experts too."
