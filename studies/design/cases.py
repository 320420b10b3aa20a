"""Putting cases and teaching examples into a draft, and taking them out."""

from collections.abc import Callable, Sequence

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.models import Split
from coverslip.slides.models import Slide
from studies.design.candidates import BALANCES, Candidate, Candidates, draw, locate, slides_for
from studies.design.drafts import lock_draft
from studies.design.evidence import release_predictions
from studies.design.models import Item, Study, Unit

MOST_CASES = 5000


@transaction.atomic
def add_cases(*, study: Study, sources: Sequence[str], by: User | None, teaching: bool = False) -> None:
    lock_draft(study)
    taken = set(study.items.values_list("source", flat=True))
    new = [source for source in dict.fromkeys(sources) if source not in taken]
    if len(taken) + len(new) > MOST_CASES:
        raise CoverslipError(f"A study holds {MOST_CASES:,} cases at most.")
    found = locate(study, slides_for(study, by), new)
    if missing := [source for source in new if source not in found]:
        raise CoverslipError(f"{missing[0]} is not among this project's {study.unit}. Reload the list.")
    Item.objects.bulk_create(
        Item(study=study, source=source, slide_id=found[source][0], geometry=found[source][1], teaching=teaching)
        for source in new
    )
    record(by, "added study cases", study, count=len(new), teaching=teaching)


@transaction.atomic
def add_sample(
    *, study: Study, count: int, by: User | None, seed: int = 1, balance: str = "", teaching: bool = False,
    split: str = "", unseen: bool = True,
) -> None:  # fmt: skip
    """`unseen` keeps to cases that count for the model. Teaching examples count for nothing, so it passes them by."""
    lock_draft(study)
    if study.unit == Unit.FINDINGS and not study.version:
        raise CoverslipError("Choose the model version whose findings are to be read.")
    unseen = unseen and not teaching and bool(study.model)
    pool = list(iter(Candidates(study, by, split=split)))
    steps = [f"{len(pool):,} are {f'in {split} and ' if split else ''}not in the study yet"]
    apart = set(study.items.exclude(teaching=teaching).values_list("slide__case", flat=True))
    conditions: list[tuple[bool, str, Callable[[Candidate], object]]] = [
        (unseen, "are new to the model", lambda each: not each.seen),
        (teaching or study.needs_labels, "have a known truth", lambda each: each.truth),
        (bool(balance), f"have a {BALANCES.get(balance)} to balance by", lambda each: each.stratum(balance)),
        (study.unit == Unit.SLIDES, "keep examples and cases apart", lambda each: each.slide.case_id not in apart),
    ]
    for applies, text, holds in conditions:
        if applies and len(left := list(filter(holds, pool))) < len(pool):
            pool = left
            steps.append(f"of those, {len(pool):,} {text}")
    if count > len(pool):
        way_out = " You can reserve more test cases under Slides → Cases." if split == Split.TEST else ""
        raise CoverslipError(f"That is too many {study.unit}: {'; '.join(steps)}.{way_out}")
    add_cases(study=study, sources=[each.source for each in draw(pool, count, balance, seed)], by=by, teaching=teaching)
    drawn = {"count": count, "balance": balance, "seed": seed, "teaching": teaching, "split": split, "unseen": unseen}
    study.samples.append(drawn | {"pool": len(pool)})
    study.save(update_fields=["samples"])


@transaction.atomic
def remove_cases(*, study: Study, by: User | None, cases: Sequence[int] | None = None) -> None:
    """The items with these ids, or else all."""
    lock_draft(study)
    removed, _ = (study.items.all() if cases is None else study.items.filter(pk__in=cases)).delete()
    left = set(study.items.values_list("teaching", flat=True))
    study.samples = [sample for sample in study.samples if sample["teaching"] in left]
    study.save(update_fields=["samples"])
    release_predictions(study.project)
    record(by, "removed study cases", study, count=removed)


def require_outside_studies(slide: Slide) -> None:
    if study := Study.objects.filter(items__slide=slide).first():
        raise CoverslipError(f"{slide.name} is in the study '{study}', so the slide stays.")
