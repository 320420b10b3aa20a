"""The report of how much screening time the promoted version would save."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coverslip.projects.models import Project, Split
from training.methods.data import NEGATIVE
from training.methods.results import Evaluation, Metric
from training.methods.saved_time import Scored, saved_time_report
from training.screening.triage import HELD_OUT, labelled_slides, labelled_unassisted, screening_support, slide_scores

NO_TEST_CASES = "These cases also helped to choose the version. Labelled test cases would give a figure free of that."


def saved_time_of_promoted(project: Project) -> tuple[str, Evaluation]:
    """The split that the report rests on, and the report.

    It rests on test cases where there are positive and negative ones, with thresholds from the other held-out cases.
    """
    version = project.versions.filter(promoted=True).first()
    held_out = labelled_slides(project, HELD_OUT)
    test_slides = labelled_unassisted(labelled_slides(project, (Split.TEST,)))
    scored = slide_scores(version, test_slides)
    if scored.has_both:
        split = "test"
        positive_scores = slide_scores(version, held_out.exclude(label=NEGATIVE), as_evidence=True).scores
        report = _report(project, scored, earlier=positive_scores if len(positive_scores) else None)
    else:
        split = "validation and calibration"
        # The version's own threshold was set on these very cases, so it must not catch what the others' would miss.
        ceiling = version.card.trained_method.highest_threshold if version else 1.0
        scored = replace(slide_scores(version, held_out), ceiling=ceiling)
        report = _report(project, scored, earlier=None)
        if scored.has_both:
            report.caveats.append(NO_TEST_CASES)
    if scored.has_both:
        threshold = screening_support(project).threshold
        if threshold is not None:
            report.metrics.append(_saved_by_worklist(scored, threshold, project.incidence))
    return split, report


def _report(project: Project, scored: Scored, earlier: NDArray[np.float64] | None) -> Evaluation:
    return saved_time_report(
        scored, sensitivity=project.sensitivity, incidence=project.incidence, earlier=earlier, by_calls=True
    )


def _saved_by_worklist(scored: Scored, threshold: float, incidence: float) -> Metric:
    suspicious_by_case = np.bincount(scored.case_codes, scored.scores >= threshold)
    is_looked_at = suspicious_by_case[scored.case_codes] > 0
    saved = scored.saved(is_looked_at, incidence)
    sentence = f"The worklist sets only whole cases aside, and spares you {saved.estimate:.0%} of the images"
    return Metric("saved_by_worklist", "Saved by the worklist", saved, sentence)
