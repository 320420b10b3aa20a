"""How a study was run, as sentences for the methods of its report."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils import timezone
from django.utils.dateformat import format as format_date

from coverslip.stats.study import FIRST_OPINION
from coverslip.wording import counted
from studies.design.case_slides import slides_by_item
from studies.design.models import Arm, Item, Reference, Study, Unit
from studies.reading.models import Reading

UNITS = {
    Unit.SLIDES: "a whole slide or image",
    Unit.SHAPES: "an object that somebody had drawn, shown in a frame without its outline",
    Unit.FINDINGS: "an object that the model had found, shown in a frame without its outline",
}


def describe_protocol(study: Study, cases: Sequence[Item]) -> Iterator[str]:
    if study.opened_at:
        fixed = "cases, readers and the model’s answers" if study.model else "cases and readers"
        yield f"The design, {fixed} were fixed on {format_date(study.opened_at, 'j F Y')}, before any vote."
    if study.whole_cases:
        yield from _describe_whole_cases(study, cases)
    else:
        yield f"Each case was {UNITS[Unit(study.unit)]}."
    samples = [sample for sample in study.samples if not sample["teaching"]]
    yield from map(_describe_sample, samples)
    if sum(sample["count"] for sample in samples) != len(cases) + study.erased_cases:
        yield "Cases were also added or removed by hand." if samples else "The cases were picked by hand."
    if erased := study.erased_cases:
        yield f"After the study had opened, it lost {counted(erased, 'case')} to erasure, with all votes on them."
    readings = Reading.objects.filter(reader__study=study)
    examples = study.items.filter(teaching=True).count()
    if examples and readings.filter(examples__gt=0).exists():
        who = "All readers" if study.teach_experts else "Beginners"
        yield f"{who} first saw {counted(examples, 'teaching example')} with the answer."
    viewer = "a locked view" if study.locked else "a free viewer"
    yield (
        f"Each reader saw the cases in {viewer}, in a random order of their own, "
        "without file names, annotations, predictions or others’ votes."
    )
    if discarded := sum(study.readers.values_list("discarded_votes", flat=True)):
        yield f"The organisers discarded {counted(discarded, 'vote')} unseen, as given by the wrong person."
    if study.reference == Reference.OPINION:
        yield f"The project’s own labels, which were not given blind, counted as the expert “{FIRST_OPINION}”."
    if study.cross_validation:
        where = "On cases that the model had learnt from or been tuned on, its" if study.version_id else "The model’s"
        yield (
            f"{where} answers came from cross-validation by patient: each from a model trained the same way, but "
            "without that patient."
        )
    if adjudication := readings.filter(arm=Arm.ADJUDICATION).first():
        yield _describe_adjudication(adjudication)
    if study.second_arm:
        yield _describe_second_arm(study, adjudication)


def _describe_whole_cases(study: Study, cases: Sequence[Item]) -> Iterator[str]:
    sizes = [len(slides) for slides in slides_by_item(study, cases).values()] or [0]
    span = str(min(sizes)) if min(sizes) == max(sizes) else f"{min(sizes)} to {max(sizes)}"
    yield (
        f"Each case was all slides of one patient ({span} a case, {sum(sizes):,} in all). "
        "Readers switched between them, knew only their stains, and voted once."
    )
    makes_calls = study.project.makes_calls
    if makes_calls and any(item.truth for item in cases):
        yield "A case’s label was negative only if all its slides were labelled negative."
    if study.model and makes_calls:
        yield "The model called a case negative only if it called all its slides so, and gave it their highest score."
    elif study.model:
        yield "The model’s answer added up its findings on all slides of the case that it could judge."


def _describe_adjudication(reading: Reading) -> str:
    text = f"After the voting, {counted(reading.total, 'tied case')} went to an adjudicator, who saw no votes"
    if reading.reader.simulated:
        text += " and was simulated"
    if reading.reader.flags:
        text += f", but {'; '.join(reading.reader.flags)}"
    return f"{text}."


def _describe_second_arm(study: Study, adjudication: Reading | None) -> str:
    voting_ended_at = adjudication.opens_at if adjudication else study.closed_at or timezone.now()
    opened = Reading.objects.filter(reader__study=study, arm=Arm.ASSISTED, opens_at__lte=voting_ended_at)
    washout = f"after a washout of {counted(study.washout_days, 'day')}"
    if not opened.exists():
        return f"A second reading was planned {washout}, but the voting ended before it opened for any reader."
    text = f"A second reading, in a new order, opened for {counted(opened.count(), 'reader')} {washout}"
    if not opened.filter(votes__isnull=False).exists():
        return f"{text}, but nobody voted in it."
    return f"{text}. It always came second, so memory and practice cannot be told from the model’s help."


def _describe_sample(sample: dict[str, Any]) -> str:
    pool = counted(sample["pool"], "candidate")
    if sample["split"]:
        pool += f" in the {sample['split']} split"
    if sample["unseen"]:
        pool += " that the model had neither learnt from nor been tuned on"
    by = "laboratory" if sample["balance"] == "lab" else sample["balance"]
    balanced = f", balanced by {by} as far as each kind lasted" if by else ""
    return f"A random sample of {sample['count']:,} (seed {sample['seed']}) was drawn from {pool}{balanced}."
