"""What a case's page and its report both say: its slides, labels and calls, and its further columns."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from annotations.labels.answers import case_label
from annotations.labels.models import Label
from coverslip.accounts.models import User
from coverslip.projects.models import Case
from coverslip.projects.questions import asked_of_case
from coverslip.slides.case_details import detail_columns
from coverslip.slides.detail_edits import as_one_text, values_by_column
from coverslip.slides.label_images import may_have_label_image
from coverslip.slides.prediction_exposure import record_exposure
from coverslip_ops.catalog.slide_list import load_slides_with_status
from training.predictions.calls import explain_no_negatives
from training.predictions.case_calls import case_calls


@dataclass(frozen=True)
class SlideRow:
    """`slide` has the `STATUS_FIELDS` of the slide list. `labels` are people's present answers."""

    slide: Any
    labels: list[Label]
    may_have_label_image: bool


@dataclass(frozen=True)
class Cell:
    """The case's value in a column of its project. It may be empty."""

    key: str
    title: str
    private: bool
    values: list[str]

    @property
    def text(self) -> str:
        return as_one_text(self.values)

    @property
    def seen(self) -> str:
        return json.dumps({"value": self.text})


def verdict_context(user: User, case: Case, slide_ids: Sequence[int]) -> dict[str, Any]:
    """The label and the call of the whole case, and a row for each of these slides. The user counts as exposed."""
    project = case.project
    slides = load_slides_with_status(project, user, slide_ids)
    record_exposure(user, (slide.pk for slide in slides if slide.call))
    labels = _labels_by_slide(slide_ids)
    promoted = project.versions.filter(promoted=True).first()
    return {
        "rows": [SlideRow(slide, labels[slide.pk], may_have_label_image(slide)) for slide in slides],
        "question": asked_of_case(project.question),
        "label": case_label(case.slides.values_list("label", flat=True)),
        "called": case_calls([case.pk], user).get(case.pk) if project.makes_calls else None,
        "promoted": promoted,
        "no_negatives": explain_no_negatives(promoted) if promoted else "",
        "has_learnt_case": promoted is not None and case.pk in promoted.seen_cases,
    }


def _labels_by_slide(slide_ids: Sequence[int]) -> dict[int, list[Label]]:
    labels = Label.objects.filter(slide__in=slide_ids, shape=None, current=True, approved=True).exclude(answer="")
    by_slide = defaultdict(list)
    for label in labels.select_related("author").order_by("id"):
        by_slide[label.slide_id].append(label)
    return by_slide


def cells_of(user: User, case: Case) -> list[Cell]:
    """One for each column that is open to the user."""
    values = values_by_column(user, case)
    columns = detail_columns(user, case.project)
    return [Cell(key, column.title, column.private, values.get(key, [])) for key, column in columns.items()]
