"""The gate's verdicts on twelve validation cases, from starting a round by the API to the round's page.

The plug-in puts its findings `seed` pixels too far right. Half of the outlines lie 20 pixels right of what is dark,
so seeds 0 and 20 are equally good on the whole and differ on every case, and seed 60 is worse on all.
"""

import pytest

from tests.support.helpers import add_slide, annotated_slide, draw, picture, work

ROUNDS = [
    (60, None, "How good is version 1?", 1),
    (0, "passed", "Better", 2),
    (60, "worse", "Worse", 2),
    (20, "inconclusive", "No clear change", 2),
    (0, "passed", "No clear change", 5),
]


@pytest.mark.long
def test_better_worse_and_no_clear_change(project, cast, signed_in):
    annotated_slide(project, cast.annotator, "learnt", "train")
    for index in range(12):
        slide = add_slide(project, f"case {index}", picture(400, 300, [(100, 50, 200, 60)]), split="validation")
        offset = 20 * (index % 2)
        draw(slide, cast.annotator, "tinea", (100 + offset, 50, 200 + offset, 60))
        draw(slide, cast.annotator, None, (0, 0, 400, 300))
    admin = signed_in(cast.admin)
    for seed, outcome, words, promoted in ROUNDS:
        started = admin.post(f"/api/projects/{project.pk}/rounds/", {"method": "darkness", "seed": seed}).json()
        work()
        version = project.versions.get(round=started["id"])
        page = admin.get(f"/rounds/{started['id']}/").text
        assert f">{words}<" in page
        assert project.versions.get(promoted=True).number == promoted
        assert slide.predictions.filter(version__promoted=True).exists()
        if outcome:
            [comparison] = version.gate["comparisons"]
            assert (version.gate["outcome"], comparison["cases"]) == (outcome, 12)
            assert comparison["low"] <= comparison["after"] - comparison["before"] <= comparison["high"]
            assert ("It was held back" in page) == (outcome != "passed")
            assert ("a loss cannot be ruled out" in page) == (outcome == "inconclusive")
