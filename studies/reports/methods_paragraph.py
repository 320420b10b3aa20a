"""The paragraph on methods that ends a report, ready for a paper."""

from collections.abc import Iterator
from importlib.metadata import version

from coverslip.stats.analysis import Results
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.stats.study import EXPERT
from coverslip.wording import counted, listed
from studies.reports.formatting import format_percent, join_with_and
from studies.reports.headline import leading_comparison

CONSENSUS = {
    "median": "the median of the experts’ answers",
    "majority": "the answer that most experts gave",
    "dawid-skene": "the most probable answer under Dawid and Skene’s model of the experts’ votes",
}


def methods_paragraph(results: Results) -> str:
    sentences = [
        *results.study.design,
        *_votes_sentences(results),
        *_agreement_sentences(results),
        *_accuracy_sentences(results),
        *_model_sentences(results),
    ]
    if results.assistance:
        sentences.append(
            "In a second arm the same readers saw the model’s findings. The arms were compared on the cases read in "
            "both, with readers and cases as random effects, in accuracy (with “not classifiable” as an error) and in "
            "the logarithm of reading time."
        )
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
    consensus = results.consensus
    article = "an" if panel.question.scale == "ordinal" else "a"
    yield (
        f"In all, {_describe_readers(results)} gave {counted(len(panel.votes), 'vote')} on "
        f"{counted(len(panel.cases), 'case')}, on {article} {panel.question.scale} scale ({listed(panel.answers, 12)})."
    )
    ties = f"even splits ({len(consensus.ties):,}) had no consensus"
    if consensus.adjudicated:
        ties += f" unless an adjudicator settled them ({consensus.adjudicated:,})"
    yield f"The consensus was {CONSENSUS[consensus.method]}; {ties}."
    unclassified = len(panel.votes) - len(panel.classified(panel.votes))
    if unclassified:
        yield f"“Not classifiable” ({counted(unclassified, 'vote')}) was treated as missing unless stated."


def _describe_readers(results: Results) -> str:
    text = counted(sum(group.readers for group in results.groups.values()), "reader")
    simulated = sum(reader.simulated for reader in results.panel.readers)
    if simulated:
        text += f" ({simulated} simulated)"
    if set(results.groups) - {EXPERT}:
        groups = [f"{name} ({group.readers})" for name, group in results.groups.items()]
        text += f" in the groups {join_with_and(groups)}"
    return text


def _agreement_sentences(results: Results) -> Iterator[str]:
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
    reference = "the known truth" if results.lead == "truth" else "the consensus of the experts other than that reader"
    yield (
        f"Each reader was scored against {reference}, with Wilson intervals; a group’s figure is the mean over its "
        "readers, with readers and cases as random effects."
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
    endpoint = join_with_and(comparison.endpoint).replace("auc", "the area under the ROC curve")
    if len(comparison.endpoint) > 1:
        endpoint = f"both {endpoint}"
    yield (
        f"Non-inferiority was tested on {endpoint}, as the model minus the mean expert on the same cases and against "
        f"the same reference, with a margin of {100 * comparison.margin:g} percentage points at a one-sided level of "
        "0.025. Readers and cases were random effects (Obuchowski-Rockette, with jackknife covariances and Hillis’ "
        "degrees of freedom), and the interval was formed from these variances by Newcombe’s square-and-add method."
    )
    if not results.ratings:
        yield "A case that the model could not judge counted as its error."
    for model in results.models:
        if model.threshold is not None:
            yield f"{model.name} called scores of {model.threshold:g} or more positive."
        if model.left_out:
            yield f"Cases used to train or tune {model.name} ({model.left_out:,}) were excluded from its figures."
    if results.panel.patients is None:
        if not results.ratings:
            yield "The model was compared with single readers by the exact McNemar test."
        if any(model.auc for model in results.models):
            yield "The variances of areas under models’ ROC curves are DeLong’s."
