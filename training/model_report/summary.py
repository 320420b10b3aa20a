"""What the report begins with: its main result, what it covers, and what a reviewer would object to."""

from collections.abc import Iterator

from coverslip.wording import counted
from training.evaluation.presentation import renamed_classes
from training.methods.results import Metric
from training.model_report.cohort import Cohort, case_ids
from training.model_report.methods_paragraph import written_day
from training.rounds.proposal import PATIENTS_UNKNOWN

SYNTHETIC = "These slides and their labels are synthetic. They say nothing about accuracy on real slides."
LEARNT_SYNTHETIC = "The version learnt from synthetic slides."


def headline(cohort: Cohort) -> str:
    """The main figure of each part of the model and, where it screens, how it called the slides."""
    version = cohort.version
    stored = cohort.stored
    if not stored:
        return f"{version} has not been scored on test cases, so this report has no result for a paper yet."
    defined = [metric for metric in stored.evaluation.metrics if metric.value.estimate is not None]
    main_keys = {part.gate_metric for part in version.card.parts}
    main = [metric for metric in defined if metric.key in main_keys] or defined[:1]
    if not main:
        return f"{version} was scored on the {stored.split} cases, but they give no figure."
    figures = "; ".join(_in_words(metric, f"{stored.split} case") for metric in main)
    plain = [f"{metric.sentence}." for metric in defined if metric.key in ("slide_sensitivity", "slide_specificity")]
    return " ".join([f"{version}: {figures}.", *plain])


def _in_words(metric: Metric, unit: str) -> str:
    value = metric.value
    interval = "" if value.low is None else f" (95% interval {value.low:.3f} to {value.high:.3f})"
    return f"{metric.title} {value.estimate:.3f}{interval} on {counted(value.n, unit)}"


def scope(cohort: Cohort) -> str:
    sentences = []
    if round_ := cohort.version.round:
        earlier = ", with what the versions that it continues from had used" if round_.earlier else ""
        sentences.append(
            f"Cohort and annotations are as they were when its training began on "
            f"{written_day(round_.job.created_at)}{earlier}, and not as they are today."
        )
    if cohort.test:
        sentences.append(f"The test cases are as they were scored on {written_day(cohort.test.created_at)}.")
    sentences.append("Cases and slides go by their pseudonyms.")
    return " ".join(sentences)


def synthetic_notice(cohort: Cohort) -> str:
    if cohort.project.synthetic:
        return SYNTHETIC
    return LEARNT_SYNTHETIC if cohort.version.card.synthetic else ""


def cautions(cohort: Cohort, looks: int) -> list[str]:
    sentences = [*_about_origin(cohort), *_about_test(cohort, looks)]
    if cohort.project.cases.filter(assumed=True, pk__in=case_ids(cohort.slides)).exists():
        sentences.append(PATIENTS_UNKNOWN)
    if cohort.stored:
        sentences += [*cohort.stored.evaluation.caveats, *renamed_classes(cohort.stored)]
    return list(dict.fromkeys(filter(None, sentences)))


def _about_origin(cohort: Cohort) -> Iterator[str]:
    if cohort.imported:
        yield (
            f"{cohort.imported} was trained in another project. Its laboratories, patients, annotations and annotators "
            "there are unknown, so the tables have only this project's cases."
        )
    if cohort.version.untrained:
        yield "The version has learnt from no labels."
    if erased := len(cohort.version.card.erased):
        yield f"Since it was trained, {counted(erased, 'erasure')} took away cases or slides that no table counts now."


def _about_test(cohort: Cohort, looks: int) -> Iterator[str]:
    if not cohort.test:
        yield "None of the figures in this report is from test cases."
        return
    scored_cases = max((metric.value.n for metric in cohort.test.evaluation.metrics), default=0)
    if scored_cases > len(case_ids(cohort.test.snapshot.slides)):
        yield "Some test cases have been erased. The pooled results still count them, but flow and cohort do not."
    if looks > 1:
        yield f"The test cases have been looked at {looks:,} times. A version that was chosen by them is flattered."
    if not cohort.new_labs and not cohort.imported:
        yield "No test case is known to come from a laboratory that is new to the model, where it may do worse."
