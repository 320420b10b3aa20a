"""The methods, written for a paper. Each sentence rests on what was stored with the version or its evaluation."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone

from coverslip.projects.models import Split
from coverslip.references import references_in
from coverslip.reports.formatting import join_with_and
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, RESAMPLES
from coverslip.wording import counted
from training.methods.calls.rule import is_screening_task
from training.methods.inference.card import Card
from training.methods.interface import Part, Plan
from training.methods.registry import get_method
from training.methods.results import Evaluation, Table, percent
from training.model_report.annotation_counts import AnnotationCounts
from training.model_report.cohort import SPLIT_TITLES, Cohort, case_ids

# A plan's summary also says how long it expects to take, which is no fact about the model.
FORECAST = re.compile(r": about \d[\d,]* (second|minute|hour|day)s?[^.]*")
ONE_FINDING = 1e-9
POOLED_INTERVALS = (
    "The case was the unit of every 95% interval. Figures that are pooled over cases have percentile intervals from "
    f"{RESAMPLES:,} resamples of whole cases, or Wilson's where all cases are alike, and none below "
    f"{MIN_CASES_FOR_INTERVAL} cases."
)
SHARE_INTERVALS = "Shares of cases, and of slides where each case has one, have Wilson's interval."
AUC_INTERVALS = "The AUC by slide or case has DeLong's interval or, where cases repeat, a jackknife's over cases."
SAVED_TIME_INTERVALS = "The interval of saved time is combined from Wilson intervals of sensitivity and specificity."


def methods_paragraphs(cohort: Cohort, counts: AnnotationCounts, looks: int) -> list[str]:
    """`looks` is how often any version of the project has been scored on the test cases."""
    paragraphs = [
        [*_data(cohort), *_annotation(cohort, counts)],
        [*_model(cohort), *_history(cohort), *_threshold(cohort)],
        [*_testing(cohort, looks), _software(cohort)],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def written_day(moment: datetime) -> str:
    day = timezone.localdate(moment)
    return f"{day.day} {day:%B %Y}"


def _data(cohort: Cohort) -> Iterator[str]:
    slides = cohort.slides
    if not slides:
        return
    kind = "synthetic slide" if cohort.project.synthetic else "slide"
    yield f"We used {counted(len(slides), kind)} of {counted(len(case_ids(slides)), 'case')}."
    for one, several, values in (
        ("laboratory", "laboratories", {slide.lab for slide in slides}),
        ("scanner", "scanners", {slide.scanner for slide in slides}),
        ("stain", "stains", {slide.stain for slide in slides}),
    ):
        if names := sorted(values - {""}):
            subject = f"The {one} was" if len(names) == 1 else f"The {len(names)} {several} were"
            gap = "; for some slides it is not recorded" if "" in values else ""
            yield f"{subject} {join_with_and(names)}{gap}."
    sizes = []
    for split, members in cohort.splits.items():
        cases = counted(len(case_ids(members)), f"{SPLIT_TITLES[split].lower()} case")
        sizes.append(f"{cases} ({counted(len(members), 'slide')})")
    yield f"All slides of a case were kept in one split, which gave {join_with_and(sizes)}."
    if assigned := cohort.project.cases.filter(pk__in=case_ids(slides)).exclude(split_source="").count():
        yield f"Coverslip assigned {assigned:,} of these cases to their splits by itself."


def _annotation(cohort: Cohort, counts: AnnotationCounts) -> Iterator[str]:
    amounts = {"shape": counts.shapes.total(), "slide label": sum(bool(slide.label) for slide in cohort.slides)}
    work = [counted(amount, noun) for noun, amount in amounts.items() if amount]
    if not work:
        return
    sources = []
    if people := len(counts.people):
        sources.append(f"the work of {counted(people, 'annotator')} in Coverslip")
    if any(person is None for person, _ in (*counts.shapes, *counts.labels)):
        sources.append("imported files")
    origin = f", from {join_with_and(sources)}" if sources else ""
    yield f"The reference standard was {join_with_and(work)}{origin}."
    if counts.labelled_by_several:
        yield "Where a slide had several labels, the majority decided."
    if amounts["shape"] and not cohort.version.card.trained_method.scores_slides:
        yield "Area that no annotation or label spoke for counted as unknown, and was left out of training and scores."


def _model(cohort: Cohort) -> Iterator[str]:
    card = cohort.version.card
    preset = f", preset {card.preset}" if card.preset else ""
    yield f"The model was made with Coverslip's method “{get_method(card.method).title}”{preset}, seed {card.seed}."
    for part in card.parts:
        summary = FORECAST.sub("", _training_plan(cohort, part).summary).strip()
        yield f"Its {part.name}: {summary}" if len(card.parts) > 1 else summary
    if card.mpp:
        yield f"Slides were read at {card.mpp:.4g} µm a pixel."
    if card.colour:
        yield f"Colours were {card.colour}."
    if card.model_input.description:
        yield card.model_input.description


def _training_plan(cohort: Cohort, part: Part) -> Plan:
    """The plan of the round that last trained the part. Later ones may have kept it as it was."""
    plans = [version.card.plans[part.name] for version in cohort.lineage if part.name in version.card.plans]
    return next((plan for plan in plans if not plan.keeps), plans[-1])


def _history(cohort: Cohort) -> Iterator[str]:
    version = cohort.version
    for later, earlier in zip(cohort.lineage, cohort.lineage[1:], strict=False):
        yield f"Version {later.number} went on from version {earlier.number} ({_recipe(earlier.card)})."
    if cohort.imported:
        card = cohort.imported.card
        origin = f" from the project {card.origin.project}" if card.origin else ""
        tuned_there = sum(not references_in(case) for case in card.tuned_on)
        yield (
            f"Version {cohort.imported.number} was imported{origin}. Its card says that it learnt from "
            f"{counted(len(card.learnt_from), 'case')} there, and was checked on {tuned_there:,}."
        )
    tuned = [part.name for part in version.card.parts if part.is_tuned_on_validation(version.card.plans[part.name])]
    if tuned and Split.VALIDATION in cohort.splits:
        yield f"The validation cases chose the state in which the {join_with_and(tuned)} was kept."
    versions = cohort.project.versions.count()
    if versions > 1:
        yield f"The project holds {versions:,} versions, of which this is number {version.number}."


def _recipe(card: Card) -> str:
    return f"preset {card.preset}, seed {card.seed}" if card.preset else f"seed {card.seed}"


def _threshold(cohort: Cohort) -> Iterator[str]:
    card = cohort.version.card
    rule = card.call_rule
    if not is_screening_task(cohort.project.answers):
        if cohort.project.makes_calls:
            yield "Each image got the label that the model found likeliest."
        return
    if rule.untrained or not rule.asked:
        yield "The version makes no calls."
        return
    limit = "one finding" if rule.threshold < ONE_FINDING else f"a score of {percent(rule.threshold)}"
    if not card.trained_method.scores_slides:
        where = f"its densest field of {card.field_px} pixels a side" if card.field_px else "the area that was searched"
        yield f"A slide's score was the share that the findings covered of {where}."
    yield f"A slide was called positive from {limit}."
    if rule.calibrated and cohort.version.round:
        aim = cohort.version.round.snapshot.asked.sensitivity
        share = percent(aim) if aim == cohort.project.sensitivity else "the intended share"
        yield (
            f"The threshold was chosen low enough for {share} of the held-out positive cases with a score, and was "
            "raised above the method's starting value only as far as the negative cases required."
        )
    yield rule.explanation
    yield "A slide that was called neither positive nor negative was undetermined, and counted as not right."


def _testing(cohort: Cohort, looks: int) -> Iterator[str]:
    stored = cohort.stored
    if cohort.test:
        yield (
            f"The version was scored on the test cases on {written_day(cohort.test.created_at)}. Any case that it had "
            "learnt from or been tuned on was left out, as was any label given with a prediction in view and any "
            "shape that a model had suggested."
        )
        yield f"This was look {cohort.test.look} at the test cases, of {looks:,} that the project has taken so far."
        if new := sorted(cohort.new_labs):
            yield f"Only test cases came from {join_with_and(new)}."
    elif stored:
        yield f"The version was scored on the {stored.split} cases on {written_day(stored.created_at)}."
    else:
        yield "The version has not been scored on test cases."
    yield from _intervals((stored or cohort.version).evaluation)


def _intervals(evaluation: Evaluation) -> Iterator[str]:
    """Only of the kinds of figure that it has."""
    figures = evaluation.estimates
    if figures:
        yield POOLED_INTERVALS
    for key, sentence in (
        ("slide_accuracy", SHARE_INTERVALS),
        ("slide_auc", AUC_INTERVALS),
        ("saved_time", SAVED_TIME_INTERVALS),
    ):
        if key in figures and figures[key].low is not None:
            yield sentence


def _software(cohort: Cohort) -> str:
    libraries = [f"{name} {number}" for name, number in cohort.version.card.libraries.items()]
    return f"The model was trained with {join_with_and(libraries)}." if libraries else "Its software is not recorded."


def settings_table(cohort: Cohort) -> Table:
    rows = []
    for part in cohort.version.card.parts:
        settings = _training_plan(cohort, part).settings
        rows += [[part.name, name, value] for name, value in _flattened(settings)]
    note = "As the method planned them. A limit of time, or the validation cases, may have ended the training sooner."
    return Table("Settings of the training", note, ["Part", "Setting", "Value"], rows)


def _flattened(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value)
        elif isinstance(value, list | tuple):
            if value:
                yield name.replace("_", " "), ", ".join(map(str, value))
        elif value is not None:
            yield name.replace("_", " "), f"{value:g}" if isinstance(value, float) else str(value)
