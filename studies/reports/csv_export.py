"""A closed study's votes and cases as CSV tables."""

from collections.abc import Iterator
from typing import Any, TextIO
from uuid import UUID

from coverslip.slides.models import Slide
from coverslip.stats import study as stats
from coverslip.stats.study_key import encode_design
from coverslip.tables.writer import write_table
from studies.design.case_slides import slides_by_item
from studies.design.models import Arm, Group, Item, Study
from studies.reading.models import Reading, Vote
from studies.reading.pictures import object_centre
from studies.reports.reasons import reason_name, unclassified_votes
from studies.reports.study_data import final_votes, study_cases, to_stats_study


def write_votes(file: TextIO, study: Study, arm: str) -> None:
    """The final votes of one arm, as `coverslip agreement` reads them. The first has the second's beside its own."""
    data = to_stats_study(study)
    votes = data.votes if arm == Arm.UNAIDED else final_votes(study, arm)
    groups = {reader.name: reader.group for reader in data.readers}
    header = ["case", "reader", "answer", "seconds", "patient", "group"]
    assisted = {}
    if arm == Arm.UNAIDED and data.assisted:
        header += ["assisted_answer", "assisted_seconds"]
        assisted = {(vote.case, vote.reader): vote for vote in data.assisted}
    reasons = {(vote.arm, vote.case, vote.reader): [vote.reason, vote.remark] for vote in unclassified_votes(study)}
    if reasons:
        header += ["reason", "remark", *(["assisted_reason", "assisted_remark"] if assisted else [])]
    first = {(vote.case, vote.reader): vote for vote in votes}
    rows = []
    for case, reader in first | assisted:
        row = [case, reader, *_answer_and_seconds(first.get((case, reader)))]
        row += [data.patients[case], groups.get(reader, Group.ADJUDICATOR)]
        if assisted:
            row += _answer_and_seconds(assisted.get((case, reader)))
        if reasons:
            row += reasons.get((arm, case, reader), ["", ""])
        if reasons and assisted:
            row += reasons.get((Arm.ASSISTED, case, reader), ["", ""])
        rows.append(row)
    write_table(file, header, rows)


def _answer_and_seconds(vote: stats.Vote | None) -> list[Any]:
    return [vote.answer, vote.seconds] if vote else ["", ""]


def write_history(file: TextIO, study: Study) -> None:
    """Every vote, changed ones too."""
    header = ["case", "reader", "arm", "place", "answer", "final", "seconds", "received", "reason", "remark"]
    write_table(file, header, _history_rows(study))


def _history_rows(study: Study) -> Iterator[list[Any]]:
    places = _case_places(study)
    votes = Vote.objects.filter(reading__reader__study=study).select_related("item", "reading__reader")
    for vote in votes.defer("item__findings", "item__geometry", "reading__order"):
        yield [
            str(vote.item),
            vote.reading.reader.name,
            vote.reading.arm,
            places[vote.reading_id, vote.item_id],
            vote.answer,
            "yes" if vote.current else "no",
            vote.seconds,
            vote.created_at.isoformat(timespec="seconds"),
            reason_name(vote.reason),
            vote.remark,
        ]


def _case_places(study: Study) -> dict[tuple[UUID, int], int]:
    """By reading and item, the place of the case in that reading, counting from 1 after the examples."""
    readings = Reading.objects.filter(reader__study=study)
    places = {}
    for reading_id, order, examples in readings.values_list("pk", "order", "examples"):
        for place, item_id in enumerate(order[examples:], 1):
            places[reading_id, item_id] = place
    return places


def write_cases(file: TextIO, study: Study) -> None:
    """The key from the report's case numbers to slides. As `--truth` and `--scores` it gives the study's report."""
    data = to_stats_study(study)
    header = ["case", "patient", "slide", "x", "y", "lab", "truth", "model", "model_answer", "score", "seen_by_model"]
    rows: list[list[Any]] = []
    cases = study_cases(study)
    slides = slides_by_item(study, cases)
    for item in cases:
        case = str(item)
        design = "" if rows else encode_design(data)
        row = _case_row(item, slides[item.pk], data.patients[case], study.model)
        rows.append([*row, data.adjudications.get(case, ""), design])
    write_table(file, [*header, "adjudication", "design"], rows)


def _case_row(item: Item, slides: list[Slide], patient: str, model: str) -> list[Any]:
    centre = object_centre(item.geometry) if item.geometry else ("", "")
    model_result = ["", ""] if item.seen else [item.model_answer, item.model_score]
    seen = ""
    if model:
        seen = "yes" if item.seen else "no"
    slide_names = "; ".join(slide.name for slide in slides)
    return [str(item), patient, slide_names, *centre, item.lab, item.truth, model, *model_result, seen]
