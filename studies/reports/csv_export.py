"""A closed study's votes and cases as CSV tables."""

from collections.abc import Iterator
from typing import Any, TextIO
from uuid import UUID

from coverslip.tables.writer import write_table
from studies.design.models import Arm, Group, Item, Study
from studies.reading.models import Reading, Vote
from studies.reading.pictures import object_centre
from studies.reports.study_data import final_votes, patient_labels, study_cases, to_stats_study


def write_votes(file: TextIO, study: Study, arm: str) -> None:
    """The final votes of one arm, in the layout that `coverslip agreement` reads."""
    data = to_stats_study(study)
    votes = data.votes if arm == Arm.UNAIDED else final_votes(study, arm)
    groups = {reader.name: reader.group for reader in data.readers}
    rows = ([*vote, data.patients[vote.case], groups.get(vote.reader, Group.ADJUDICATOR)] for vote in votes)
    write_table(file, ["case", "reader", "answer", "seconds", "patient", "group"], rows)


def write_history(file: TextIO, study: Study) -> None:
    """Every vote, changed ones too."""
    header = ["case", "reader", "arm", "place", "answer", "final", "seconds", "received"]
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
    """The key from the report's case numbers to slides. It also serves as `--truth` and `--scores`."""
    cases = study_cases(study)
    patients = patient_labels(cases)
    header = ["case", "patient", "slide", "x", "y", "lab", "truth", "model", "model_answer", "score", "seen_by_model"]
    write_table(file, header, (_case_row(item, patients[str(item)], study.model) for item in cases))


def _case_row(item: Item, patient: str, model: str) -> list[Any]:
    centre = object_centre(item.geometry) if item.geometry else ("", "")
    model_result = ["", ""] if item.seen else [item.model_answer, item.model_score]
    seen = ""
    if model:
        seen = "yes" if item.seen else "no"
    return [str(item), patient, item.slide.name, *centre, item.lab, item.truth, model, *model_result, seen]
