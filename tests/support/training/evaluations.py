"""Scoring versions, and synthetic test cases whose figures can be worked out by hand."""

from annotations.labels.answers import label_slide
from coverslip.jobs.waiting import wait_for
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train
from training.evaluation.starting import start_evaluation

DARK_BOX = (100, 100, 160, 130)
PALE_BOX = (200, 200, 230, 220)
FALSE_BOX = (300, 40, 320, 60)


def evaluated(project, **options):
    stored = start_evaluation(project=project, by=None, **options)
    wait_for(stored.job)
    return project.evaluations.get(pk=stored.pk)


def first_version(project, by):
    """It finds dark boxes, and may call slides negative."""
    for split in ("train", "validation"):
        annotated_slide(project, by, split, split)
    return train(project)


def add_test_slide(project, by, name, *, found=True, missed=False, false=False, label=None, **row):
    """Outlined and dark is found, outlined and pale is missed, and dark without an outline is false."""
    slide = add_slide(project, name, picture(400, 300, [DARK_BOX] * found + [FALSE_BOX] * false), split="test", **row)
    outlines = [DARK_BOX] * found + [PALE_BOX] * missed
    for box in outlines:
        draw(slide, by, "tinea", box)
    draw(slide, by, None, (0, 0, 400, 300))
    label = ("positive" if outlines else "negative") if label is None else label
    if label:
        label_slide(slide=slide, answer=label, by=None)
    return slide
