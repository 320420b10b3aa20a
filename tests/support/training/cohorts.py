"""Projects as a laboratory fills them: many cases with a diagnosis, and few with outlines."""

from collections import Counter

from annotations.labels.answers import label_slide
from tests.support.helpers import add_slide, annotated_slide, picture


def diagnosed(project, name, label, **row):
    dark = [(10, 10, 30, 30)] if label == "positive" else []
    slide = add_slide(project, name, picture(64, 64, dark), case=name, **row)
    label_slide(slide=slide, answer=label, by=None)
    return slide


def outlined(project, by, name, **row):
    slide = annotated_slide(project, by, name, case=name, **row)
    label_slide(slide=slide, answer="positive", by=None)
    return slide


def thirty_cases(project, by):
    """Half of them positive, from three laboratories. Seven of the positive ones are outlined."""
    project.method = "darkness"
    project.save()
    for number in range(15):
        lab = "ABC"[number % 3]
        diagnosed(project, f"negative {number}", "negative", lab=lab)
        if number < 7:
            outlined(project, by, f"outlined {number}", lab=lab)
        else:
            diagnosed(project, f"positive {number}", "positive", lab=lab)


def kinds(cases):
    return Counter(case.name.split()[0] for case in cases)
