"""A study's stored votes, as the statistics take them."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from typing import cast

from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.errors import CoverslipError
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.stats import study as stats
from coverslip.stats.analysis import Results, analyse
from coverslip.stats.consensus import find_consensus
from coverslip.stats.study import FIRST_OPINION
from studies.design.case_slides import slides_of
from studies.design.models import Arm, Group, Item, Reference, Stage, Study, Unit
from studies.reading.models import Vote
from studies.reports.protocol import describe_protocol


def study_cases(study: Study) -> list[Item]:
    """The items that are voted on, without the teaching examples."""
    return list(study.items.filter(teaching=False).select_related("slide").defer("findings"))


def final_votes(study: Study, arm: str) -> list[stats.Vote]:
    """Each reader's current vote on each case in one arm, with the time of all her looks at the case."""
    stored = Vote.objects.filter(reading__reader__study=study, reading__arm=arm)
    stored = stored.order_by("item", "reading__reader", "id")
    rows = stored.values_list("item__number", "reading__reader__name", "answer", "seconds", "current")
    total_seconds: dict[tuple[int | None, str], float] = defaultdict(float)
    answers = {}
    for number, reader, answer, seconds, current in rows:
        total_seconds[number, reader] += seconds
        if current:
            answers[number, reader] = answer
    votes = []
    for (number, reader), answer in answers.items():
        case = str(Item(number=number))
        votes.append(stats.Vote(case, reader, answer, round(total_seconds[number, reader], 2)))
    return votes


def patient_labels(cases: list[Item]) -> dict[str, str]:
    """Each case's patient as "Patient 1" and so on, since a report leaves the laboratory and must identify nobody."""
    numbers: dict[int | None, int] = {}
    labels = {}
    for item in cases:
        number = numbers.setdefault(item.patient, len(numbers) + 1)
        labels[str(item)] = f"Patient {number}"
    return labels


def _model(study: Study, cases: list[Item]) -> stats.Model:
    return stats.Model(
        study.model,
        answers={str(item): item.model_answer for item in cases},
        scores={str(item): item.model_score for item in cases if item.model_score is not None},
        left_out=[str(item) for item in cases if item.seen],
        chose_cases=study.unit == Unit.FINDINGS,
    )


def _first_opinion_reader(study: Study) -> stats.Reader:
    """The project's own labels, counted as one more expert."""
    flag = "is the project's own labelling"
    if study.model:
        flag += ", which also taught the model"
    return stats.Reader(FIRST_OPINION, flag=flag)


def _readers_and_adjudicator(study: Study) -> tuple[list[stats.Reader], str]:
    """Those who read all cases, and the name of the adjudicator if there is one."""
    readers = []
    adjudicator = ""
    for reader in study.readers.all():
        if reader.group != Group.ADJUDICATOR:
            readers.append(stats.Reader(reader.name, reader.group, "; ".join(reader.flags), reader.simulated))
        elif not adjudicator:
            adjudicator = reader.name
    return readers, adjudicator


def _is_balanced_by_label(study: Study) -> bool:
    return any(sample["balance"] in ("label", "class") and not sample["teaching"] for sample in study.samples)


def to_stats_study(study: Study) -> stats.Study:
    """A stored study as the input of `analyse`."""
    cases = study_cases(study)
    readers, adjudicator = _readers_and_adjudicator(study)
    votes = final_votes(study, Arm.UNAIDED)
    truth = {}
    if study.reference == Reference.OPINION:
        readers = [_first_opinion_reader(study), *readers]
        votes = [stats.Vote(str(item), FIRST_OPINION, item.truth) for item in cases] + votes
    else:
        truth = {str(item): item.truth for item in cases if item.truth}
    scale = cast(stats.Scale, study.scale)
    return stats.Study(
        title=study.name,
        design=list(describe_protocol(study, cases)),
        question=stats.Question(study.answers, scale, study.positive or None, study.unordered, study.question),
        votes=votes,
        assisted=final_votes(study, Arm.ASSISTED),
        readers=readers,
        cases=[str(item) for item in cases],
        patients=patient_labels(cases),
        truth=truth,
        reference="truth" if study.reference == Reference.TRUTH else "consensus",
        consensus=cast(stats.ConsensusMethod, study.consensus),
        adjudications={vote.case: vote.answer for vote in final_votes(study, Arm.ADJUDICATION)},
        adjudicator=adjudicator,
        models=[_model(study, cases)] if study.model else [],
        endpoint=cast(stats.Endpoint, study.endpoint),
        margin=study.margin_points / 100,
        prevalence=None if study.prevalence_percent is None else study.prevalence_percent / 100,
        balanced=_is_balanced_by_label(study),
        synthetic=study.project.synthetic,
    )


def tied_items(study: Study) -> list[int]:
    """The ids of the cases on which the experts are evenly split."""
    ties = find_consensus(to_stats_study(study)).ties
    return [item.pk for item in study_cases(study) if str(item) in ties]


def unblind(study: Study, user: User) -> None:
    """Refuse unless the study is closed, and record that the user saw it. Call it before showing votes or results."""
    if study.stage != Stage.CLOSED:
        raise CoverslipError("Votes and results are shown once the study is closed.")
    record_activity(user, "viewed results", study)
    if study.model:
        slides = slides_of(study, study.items.filter(teaching=False))
        record_exposure(user, slides.values_list("pk", flat=True))


def study_results(study: Study) -> Results:
    """The statistics of a closed study."""
    return _cached_results(study, study.closed_at, study.erased_cases)


@lru_cache(maxsize=8)
def _cached_results(study: Study, closed_at: datetime | None, erased_cases: int) -> Results:
    """Only an erasure changes a closed study, so its page and each of its downloads share one analysis."""
    return analyse(to_stats_study(study))
