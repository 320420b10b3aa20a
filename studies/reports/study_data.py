"""A study's stored votes, as the statistics take them and as tables."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import Any, TextIO, cast

from coverslip.accounts.models import User
from coverslip.audit.events import note
from coverslip.errors import CoverslipError
from coverslip.slides.exposure import note_exposure
from coverslip.stats import study as stats
from coverslip.stats.analysis import Results, analyse
from coverslip.stats.consensus import find_consensus
from coverslip.tables.writer import write_table
from studies.design.models import FIRST_OPINION, Arm, Group, Item, Reference, Stage, Study, Unit
from studies.reading.models import Vote
from studies.reading.pictures import centre_of
from studies.reports.protocol import describe


def cases_of(study: Study) -> list[Item]:
    return list(study.items.filter(teaching=False).select_related("slide").defer("findings"))


def final_votes(study: Study, arm: str) -> list[stats.Vote]:
    """The time on a case is that of all her looks at it."""
    votes = Vote.objects.filter(reading__reader__study=study, reading__arm=arm).order_by(
        "item", "reading__reader", "id"
    )
    seconds, final = defaultdict[tuple[int | None, str], float](float), {}
    for number, reader, answer, spent, current in votes.values_list(
        "item__number", "reading__reader__name", "answer", "seconds", "current"
    ):
        seconds[number, reader] += spent
        if current:
            final[number, reader] = answer
    return [
        stats.Vote(str(Item(number=number)), reader, answer, round(seconds[number, reader], 2))
        for (number, reader), answer in final.items()
    ]


def _patients(cases: list[Item]) -> dict[str, str]:
    """Numbered, since a report leaves the laboratory and a case's name may identify its patient."""
    numbers: dict[int | None, int] = {}
    return {str(item): f"Patient {numbers.setdefault(item.patient, len(numbers) + 1)}" for item in cases}


def _model(study: Study, cases: list[Item]) -> list[stats.Model]:
    if not study.model:
        return []
    model = stats.Model(
        study.model,
        answers={str(item): item.model_answer for item in cases},
        scores={str(item): item.model_score for item in cases if item.model_score is not None},
        left_out=[str(item) for item in cases if item.seen],
        chose_cases=study.unit == Unit.FINDINGS,
    )
    return [model]


def _first_opinion(study: Study, cases: list[Item]) -> tuple[list[stats.Reader], list[stats.Vote]]:
    if study.reference != Reference.OPINION:
        return [], []
    flag = "is the project's own labelling" + ", which also taught the model" * bool(study.model)
    votes = [stats.Vote(str(item), FIRST_OPINION, item.truth) for item in cases]
    return [stats.Reader(FIRST_OPINION, flag=flag)], votes


def plain_data(study: Study) -> stats.Study:
    cases, seats = cases_of(study), list(study.readers.all())
    scale = cast(stats.Scale, study.scale)
    first, its_votes = _first_opinion(study, cases)
    return stats.Study(
        title=study.name,
        design=list(describe(study, cases)),
        question=stats.Question(study.answers, scale, study.positive or None, study.unordered, study.question),
        votes=its_votes + final_votes(study, Arm.UNAIDED),
        assisted=final_votes(study, Arm.ASSISTED),
        readers=first
        + [
            stats.Reader(each.name, each.group, "; ".join(each.flags), each.simulated)
            for each in seats
            if each.group != Group.ADJUDICATOR
        ],
        cases=[str(item) for item in cases],
        patients=_patients(cases),
        truth={str(item): item.truth for item in cases if item.truth and not first},
        reference="truth" if study.reference == Reference.TRUTH else "consensus",
        consensus=cast(stats.ConsensusMethod, study.consensus),
        adjudications={vote.case: vote.answer for vote in final_votes(study, Arm.ADJUDICATION)},
        adjudicator=next((each.name for each in seats if each.group == Group.ADJUDICATOR), ""),
        models=_model(study, cases),
        endpoint=cast(stats.Endpoint, study.endpoint),
        margin=study.margin_points / 100,
        prevalence=study.prevalence_percent and study.prevalence_percent / 100,
        balanced=any(each["balance"] in ("label", "class") and not each["teaching"] for each in study.samples),
    )


def tied_items(study: Study) -> list[int]:
    ties = set(find_consensus(plain_data(study)).ties)
    return [item.pk for item in cases_of(study) if str(item) in ties]


def unblind(study: Study, user: User) -> None:
    """Whatever shows votes or results passes here first."""
    if study.stage != Stage.CLOSED:
        raise CoverslipError("Votes and results are shown once the study is closed.")
    note(user, "viewed results", study)
    if study.model:
        note_exposure(user, study.items.filter(teaching=False).values_list("slide", flat=True))


def results_of(study: Study) -> Results:
    return _analysed(study, study.closed_at, study.erased_cases)


@lru_cache(maxsize=8)
def _analysed(study: Study, closed_at: datetime | None, erased_cases: int) -> Results:
    """Only an erasure changes a closed study, so its page and each of its downloads share one analysis."""
    return analyse(plain_data(study))


def write_votes(file: TextIO, study: Study, arm: str) -> None:
    """Final votes, in the layout that `coverslip agreement` reads."""
    data = plain_data(study)
    votes = data.votes if arm == Arm.UNAIDED else final_votes(study, arm)
    groups = {reader.name: reader.group for reader in data.readers}
    rows = ([*vote, data.patients[vote.case], groups.get(vote.reader, Group.ADJUDICATOR)] for vote in votes)
    write_table(file, ["case", "reader", "answer", "seconds", "patient", "group"], rows)


def write_history(file: TextIO, study: Study) -> None:
    votes = Vote.objects.filter(reading__reader__study=study).select_related("item", "reading__reader")
    places = {
        (pk, item): place
        for pk, order, examples in study.readers.values_list("readings", "readings__order", "readings__examples")
        if pk
        for place, item in enumerate(order[examples:], 1)
    }
    rows = (
        [
            str(vote.item), vote.reading.reader.name, vote.reading.arm, places[vote.reading_id, vote.item_id],
            vote.answer, "yes" if vote.current else "no", vote.seconds, vote.created_at.isoformat(timespec="seconds"),
        ]
        for vote in votes.defer("item__findings", "item__geometry", "reading__order")
    )  # fmt: skip
    write_table(file, ["case", "reader", "arm", "place", "answer", "final", "seconds", "received"], rows)


def write_cases(file: TextIO, study: Study) -> None:
    """The key from the report's case numbers to slides. It also serves as `--truth` and `--scores`."""
    cases = cases_of(study)
    patients, model = _patients(cases), next((each.name for each in _model(study, cases)), "")

    def row(item: Item) -> list[Any]:
        centre = centre_of(item.geometry) if item.geometry else ("", "")
        opinion = ["", ""] if item.seen else [item.model_answer, item.model_score]
        seen = ("yes" if item.seen else "no") if model else ""
        return [str(item), patients[str(item)], item.slide.name, *centre, item.lab, item.truth, model, *opinion, seen]

    header = ["case", "patient", "slide", "x", "y", "lab", "truth", "model", "model_answer", "score", "seen_by_model"]
    write_table(file, header, map(row, cases))
