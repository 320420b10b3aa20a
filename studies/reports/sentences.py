"""The sentence that leads a report, the cautions below it, and its methods paragraph."""

from importlib.metadata import version

from coverslip.stats.analysis import Results
from coverslip.stats.comparison import Difference, NonInferiority, verdict_on
from coverslip.stats.intervals import ONE_CASE, Statistic
from coverslip.stats.panel import MISSING
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.stats.study import EXPERT
from coverslip.wording import counted, listed
from studies.reports.words import REFERENCES, area, decimal, joined, percent, phrase, share

MAX_FLAGS = 5
CASES_BEHIND = {"sensitivity": "positive case", "specificity": "negative case"}
CLAIMS = {
    "sensitivity": "found {} of {}",
    "specificity": "cleared {} of {}",
    "accuracy": "gave the right answer in {} of {}",
    "auc": "has an area under the ROC curve of {}",
}
CONSENSUS = {
    "median": "the median of the experts’ answers",
    "majority": "the answer that most experts gave",
    "dawid-skene": "the most probable answer under Dawid and Skene’s model of the experts’ votes",
}


def leading_comparison(results: Results) -> NonInferiority | None:
    if not results.models:
        return None
    model = results.models[0]
    return results.ratings.models[model.name] if results.ratings else model.non_inferiority


def headline(results: Results) -> str:
    comparison = leading_comparison(results)
    sentence = _on_the_model(results, comparison) if comparison else _on_agreement(results)
    if any(reader.simulated for reader in results.panel.readers):
        return f"With simulated readers, {sentence}."
    return f"{sentence[0].upper()}{sentence[1:]}."


def _on_agreement(results: Results) -> str:
    same, kappa = results.agreement.percent_agreement, results.agreement.fleiss_kappa
    if same.estimate is None:
        return f"agreement is {same.reason}"
    two = "the two readers" if len(results.panel.readers) == 2 else "two readers"
    said = f"{two} gave the same answer to a case {share(same.estimate)} of the time"
    if kappa.estimate is None:
        return f"{said}; kappa is {kappa.reason}"
    scale, alpha = "on a scale from 0 for chance to 1 for perfect", results.agreement.krippendorff_alpha
    if results.panel.question.scale == "ordinal" and alpha.estimate is not None:
        return f"{said}; counting near misses, {scale} (Krippendorff’s alpha), they reach {phrase(alpha, decimal)}"
    return f"{said}; {scale} (kappa) that is {phrase(kappa, decimal)}"


def _on_the_model(results: Results, comparison: NonInferiority) -> str:
    model, margin = results.models[0], f"{100 * comparison.margin:g}"
    name = "the model" if len(results.models) == 1 else f"the model {model.name}"
    if results.study.models[0].chose_cases:
        return _on_own_findings(results, name)
    if comparison.verdict == "undefined":
        has_area = model.auc and model.auc.estimate is not None
        aside = f"; its area under the ROC curve is {phrase(model.auc, area)}" if model.auc and has_area else ""
        return f"this study cannot tell whether {name} is as good as the experts, {_why_not(comparison)}{aside}"
    measures = {measure: comparison.measures[measure] for measure in comparison.endpoint}
    did = joined([_claim(measure, each) for measure, each in measures.items() if each.first.estimate is not None])
    deciding = {
        key: each for key, each in measures.items() if verdict_on(each, comparison.margin)[0] == comparison.verdict
    }
    worst, gap = min(((key, each.difference) for key, each in deciding.items()), key=lambda each: each[1].low or 0)
    worst, low, high = worst.replace("auc", "area"), 100 * (gap.low or 0), 100 * (gap.high or 0)
    if comparison.verdict == "inferior":
        verdict = f"{name} is worse than the average expert, by more than the {margin} points allowed"
        return f"{verdict}: it {did}, and with 97.5% confidence its {worst} is at least {-high:.1f} points lower"
    if comparison.verdict == "inconclusive":
        verdict = f"this study cannot tell whether {name} is as good as the average expert"
        return f"{verdict}: it {did}, but its {worst} may be up to {-low:.1f} points lower, past the {margin} allowed"
    verdict = f"{name} is as good as the average expert, to within the {margin} points allowed"
    bound = f"at most {-low:.1f} points worse" if low < 0 else f"at least {low:.1f} points better"
    return f"{verdict}: it {did}, and with 97.5% confidence it is {bound}"


def _why_not(comparison: NonInferiority) -> str:
    for measure, each in comparison.measures.items():
        if measure in comparison.endpoint and each.difference.reason.endswith(ONE_CASE):
            kind = CASES_BEHIND.get(measure, "case")
            if each.difference.n == 1:
                return f"because they could be compared on only one {kind}"
            return f"because all {kind}s on which they could be compared come from one patient"
    return comparison.reason.removeprefix("undefined, ")


def _on_own_findings(results: Results, name: str) -> str:
    reference, found = next(iter(results.models[0].against.items()))
    right, rest = found.accuracy, "what it missed cannot be told from its own findings"
    if right.estimate is None:
        return f"how many findings of {name} are right is {right.reason}"
    findings = f"{right.hits:,} of {counted(right.n, 'finding')} of {name}"
    findings += " that it settled" * (right.n < results.models[0].cases)
    return f"{REFERENCES[reference]} confirmed {findings} ({phrase(right)}); {rest}"


def _claim(measure: str, difference: Difference) -> str:
    form = area if measure == "auc" else share
    model, experts = (form(each.estimate or 0) for each in (difference.first, difference.second))
    kind = CASES_BEHIND.get(measure, "case")
    return f"{CLAIMS[measure].format(model, counted(difference.first.n, kind))} (experts {experts})"


def scope(results: Results) -> str:
    panel = results.panel
    readers = counted(int((panel.vote_counts > 0).sum()), "reader")
    text = f"{counted(len(panel.cases), 'case')}, {readers}, {counted(len(panel.votes), 'vote')}."
    if (positive := panel.question.positive) is not None and positive.casefold() != "positive":
        text += f" Positive means “{positive}”{' or higher' if panel.question.scale == 'ordinal' else ''}."
    return f"{text} Judged by {REFERENCES['truth' if results.ratings else results.lead]}."


def on_assistance(results: Results) -> str:
    if not (assistance := results.assistance):
        return ""
    change = assistance.overall
    gap = results.ratings.assisted if results.ratings else change.differences["accuracy"]
    what, parts = "area under the ROC curve" if results.ratings else "accuracy", []
    if gap and gap.difference.estimate is not None:
        form = area if results.ratings else share
        before, after = (form(each.estimate or 0) for each in (gap.second, gap.first))
        parts.append(f"readers’ {what} went from {before} to {after} ({_sure(gap.difference, 0, 'gain', 'loss')})")
    if (time := change.time_ratio).estimate is not None:
        amount = f"{abs(time.estimate - 1):.0%} {'more' if time.estimate > 1 else 'less'} time"
        parts.append(f"a case took {amount} ({_sure(time, 1, 'rise', 'saving')})")
    if not parts:
        return "The effect of the model’s help is undefined, because too few cases were read in both arms."
    return f"With the model’s help, {joined(parts)}."


def _sure(figure: Statistic, neutral: float, above: str, below: str) -> str:
    if (figure.low or 0) > neutral:
        return f"a clear {above}"
    return f"a clear {below}" if (figure.high or 0) < neutral else "which may be chance"


def cautions(results: Results) -> list[str]:
    panel, consensus, found = results.panel, results.consensus, []
    if simulated := [reader.name for reader in panel.readers if reader.simulated]:
        who = "All readers" if len(simulated) == len(panel.readers) else f"Some readers ({listed(simulated)})"
        found.append(f"{who} are simulated, so these figures say nothing about people or about the model’s accuracy.")
    flagged = [f"{reader.name} {reader.flag.rstrip('.')}" for reader in panel.readers if reader.flag]
    if flagged:
        reason = " A model agrees more with whoever taught it." if results.models else ""
        found.append(f"Flagged (†): {listed(flagged, MAX_FLAGS)}.{reason}")
    for model in results.models:
        if model.left_out:
            cases = counted(model.left_out, "case")
            found.append(f"{model.name} learnt from or was tuned on {cases}, left out of all its figures.")
        if unanswered := len(panel.cases) - model.left_out - model.cases:
            found.append(f"{model.name} has no result for {counted(unanswered, 'case')}, left out of all its figures.")
    if consensus.ties:
        found.append(_on_ties(results))
    if consensus.weighed:
        found.append(f"Dawid-Skene settled {counted(consensus.weighed, 'even split')} by trusting some experts more.")
    if (results.lead == "truth" or results.ratings) and (unknown := int((panel.truth == MISSING).sum())):
        found.append(f"The truth is unknown for {counted(unknown, 'case')}, left out wherever it is the reference.")
    if panel.patients is not None:
        patients = counted(int(panel.patients.max()) + 1, "patient")
        found.append(f"The cases come from {patients}. The intervals allow for one patient’s cases being alike.")
    if len(panel.detailed_readers) < len(panel.readers):
        found.append(f"Only the {len(panel.detailed_readers)} readers with the most votes have figures of their own.")
    return found + _how_to_read_the_verdict(results)


def _how_to_read_the_verdict(results: Results) -> list[str]:
    comparison = leading_comparison(results)
    if not comparison or results.study.models[0].chose_cases:
        return []
    if comparison.verdict == "undefined":
        agreed = results.agreement.percent_agreement.estimate is not None
        return [f"What the study does show: {_on_agreement(results)}."] if agreed else []
    found = []
    if comparison.verdict == "inconclusive":
        found.append("The model is not shown to be worse, either. More cases or experts would narrow the doubt.")
    shares = [comparison.measures[measure].first for measure in comparison.endpoint if measure != "auc"]
    if not all(round(each.n * (each.estimate or 0.0), 6).is_integer() for each in shares):
        found.append(
            "The model’s shares above are no whole numbers of cases: it is compared with each expert on the cases "
            "that this expert classified, and the results are averaged."
        )
    return found


def _on_ties(results: Results) -> str:
    consensus = results.consensus
    text, rest = f"The experts were evenly split on {counted(len(consensus.ties), 'case')}", len(consensus.ties)
    if not consensus.adjudicated:
        return f"{text}: no consensus."
    settled = f"{results.study.adjudicator or 'the adjudicator'} settled {consensus.adjudicated:,}"
    return f"{text}; {settled}" + (
        f", leaving {rest:,} with no consensus." if (rest := rest - consensus.adjudicated) else "."
    )


def methods(results: Results) -> str:
    parts = (_design, _agreement_methods, _accuracy_methods, _model_methods, _assistance_methods)
    sentences = [sentence for part in parts for sentence in part(results)]
    if results.panel.patients is not None:
        sentences.append(
            "Since some patients gave several cases, the patient was the unit of all variances, and McNemar’s and "
            "DeLong’s tests were withheld."
        )
    last = "Intervals are two-sided at 95% and not adjusted for multiple comparisons."
    return " ".join([*sentences, last, f"The analysis used Coverslip {version('coverslip')}."])


def _design(results: Results) -> list[str]:
    panel, consensus = results.panel, results.consensus
    readers = counted(sum(group.readers for group in results.groups.values()), "reader")
    if any(reader.simulated for reader in panel.readers):
        readers += f" ({sum(reader.simulated for reader in panel.readers)} simulated)"
    if set(results.groups) - {EXPERT}:
        readers += f" in the groups {joined([f'{name} ({each.readers})' for name, each in results.groups.items()])}"
    kind = f"{'an' if panel.question.scale == 'ordinal' else 'a'} {panel.question.scale} scale"
    found = [
        *results.study.design,
        f"In all, {readers} gave {counted(len(panel.votes), 'vote')} on {counted(len(panel.cases), 'case')}, on {kind} "
        f"({listed(panel.answers, 12)}).",
        f"The consensus was {CONSENSUS[consensus.method]}; even splits ({len(consensus.ties):,}) had no consensus"
        + (f" unless an adjudicator settled them ({consensus.adjudicated:,})." if consensus.adjudicated else "."),
    ]
    if unclassified := len(panel.votes) - len(panel.classified(panel.votes)):
        found.append(f"“Not classifiable” ({counted(unclassified, 'vote')}) was treated as missing unless stated.")
    return found


def _agreement_methods(results: Results) -> list[str]:
    question = results.panel.question
    graded = question.scale == "ordinal"
    found = [
        "Agreement was measured as pairwise percent agreement, Fleiss’ kappa (in Gwet’s form, which allows for missing "
        f"votes), Krippendorff’s {'ordinal' if graded else 'nominal'} alpha, Gwet’s AC1"
        f"{' and quadratic AC2' if graded else ''}, and Cohen’s kappa for each pair"
        f"{' (plain, linear and quadratic)' if graded else ''}, with score intervals from linearised variances, "
        "conditional on these readers."
    ]
    if graded and question.unordered:
        found.append(f"Weighted coefficients left out the unordered answers ({listed(question.unordered, 12)}).")
    return found


def _accuracy_methods(results: Results) -> list[str]:
    study = results.study
    if results.ratings:
        return [
            "Each reader’s ratings gave an empirical ROC curve against the known truth; its area has DeLong’s "
            "interval, and the mean area an Obuchowski-Rockette interval with jackknife covariances."
        ]
    reference = "the known truth" if results.lead == "truth" else "the consensus of the experts other than that reader"
    found = [
        f"Each reader was scored against {reference}, with Wilson intervals; a group’s figure is the mean over its "
        "readers, with readers and cases as random effects."
    ]
    if results.panel.is_positive is not None:
        if study.prevalence:
            found.append(f"Predictive values assume a prevalence of {percent(study.prevalence)}.")
        found.append(
            "Saved time is the share of samples called negative at a prevalence of "
            f"{percent(study.prevalence or USUAL_PREVALENCE)}."
        )
    return found


def _model_methods(results: Results) -> list[str]:
    if not (comparison := leading_comparison(results)):
        return []
    if results.study.models[0].chose_cases:
        return [
            "Since the model chose the cases, only the share of its findings that were right was measured, and not "
            "its sensitivity, specificity or non-inferiority."
        ]
    endpoint = joined(comparison.endpoint).replace("auc", "the area under the ROC curve")
    found = [
        f"Non-inferiority was tested on {'both ' if len(comparison.endpoint) > 1 else ''}{endpoint}, as the model "
        "minus the mean expert on the same cases and against the same reference, with a margin of "
        f"{100 * comparison.margin:g} percentage points at a one-sided level of 0.025.",
        "Readers and cases were random effects (Obuchowski-Rockette, with jackknife covariances and Hillis’ degrees "
        "of freedom), and the interval was formed from these variances by Newcombe’s square-and-add method.",
    ]
    if not results.ratings:
        found.append("A case that the model could not judge counted as its error.")
    for model in results.models:
        if model.threshold is not None:
            found.append(f"{model.name} called scores of {model.threshold:g} or more positive.")
        if model.left_out:
            found.append(
                f"Cases used to train or tune {model.name} ({model.left_out:,}) were excluded from its figures."
            )
    if results.panel.patients is None and not results.ratings:
        found.append("The model was compared with single readers by the exact McNemar test.")
    if results.panel.patients is None and any(model.auc for model in results.models):
        found.append("The variances of areas under models’ ROC curves are DeLong’s.")
    return found


def _assistance_methods(results: Results) -> list[str]:
    if not results.assistance:
        return []
    return [
        "In a second arm the same readers saw the model’s findings. The arms were compared on the cases read in "
        "both, with readers and cases as random effects, in accuracy (with “not classifiable” as an error) and in "
        "the logarithm of reading time."
    ]
