"""Putting cases and teaching examples into a draft, and taking them out."""

from collections.abc import Callable, Sequence

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Split
from coverslip.slides.models import Slide
from studies.design.candidates import BALANCES, Candidate, Candidates, draw_sample, eligible_slides, locate_sources
from studies.design.case_slides import items_showing
from studies.design.drafts import lock_draft
from studies.design.model_answers import unpin_unused_predictions
from studies.design.models import Item, Study, Unit

MAX_CASES = 5000


@transaction.atomic
def add_cases(*, study: Study, sources: Sequence[str], by: User | None, teaching: bool = False) -> None:
    lock_draft(study)
    taken = set(study.items.values_list("source", flat=True))
    new = [source for source in dict.fromkeys(sources) if source not in taken]
    if len(taken) + len(new) > MAX_CASES:
        raise CoverslipError(f"A study holds {MAX_CASES:,} cases at most.")
    locations = locate_sources(study, eligible_slides(study, by), new)
    items = []
    for source in new:
        if source not in locations:
            raise CoverslipError(f"{source} is not among this project's {study.unit}. Reload the list.")
        slide_id, geometry = locations[source]
        items.append(Item(study=study, source=source, slide_id=slide_id, geometry=geometry, teaching=teaching))
    Item.objects.bulk_create(items)
    record_event(by, "added study cases", study, count=len(new), teaching=teaching)


class _SamplePool:
    """The candidates to draw from. `steps` says in words how many were left after each condition that removed some."""

    def __init__(self, study: Study, user: User | None, split: str) -> None:
        self.candidates = list(iter(Candidates(study, user, split=split)))  # `iter` spares the queries of `len`
        in_split = f"in {split} and " if split else ""
        self.steps = [f"{len(self.candidates):,} are {in_split}not in the study yet"]

    def keep(self, description: str, condition: Callable[[Candidate], object]) -> None:
        kept = list(filter(condition, self.candidates))
        if len(kept) < len(self.candidates):
            self.steps.append(f"of those, {len(kept):,} {description}")
        self.candidates = kept


@transaction.atomic
def add_sample(
    *,
    study: Study,
    count: int,
    by: User | None,
    seed: int = 1,
    balance: str = "",
    teaching: bool = False,
    split: str = "",
    unseen: bool = True,
) -> None:
    """Add a seeded random sample. `unseen` keeps to cases that are new to the model; teaching examples ignore it."""
    lock_draft(study)
    if study.unit == Unit.FINDINGS and not study.version:
        raise CoverslipError("Choose the model version whose findings are to be read.")
    unseen = unseen and not teaching and bool(study.model)
    pool = _SamplePool(study, by, split)
    if unseen:
        pool.keep("are new to the model", lambda candidate: not candidate.seen)
    if teaching or study.needs_labels:
        pool.keep("have a known truth", lambda candidate: candidate.truth)
    if balance:
        pool.keep(f"have a {BALANCES[balance]} to balance by", lambda candidate: candidate.stratum(balance))
    if study.unit == Unit.SLIDES:
        used_patients = set(study.items.exclude(teaching=teaching).values_list("slide__case", flat=True))
        pool.keep("keep examples and cases apart", lambda candidate: candidate.slide.case_id not in used_patients)
    if count > len(pool.candidates):
        noun = "cases" if study.whole_cases else study.unit
        advice = " You can reserve more test cases under Slides → Cases." if split == Split.TEST else ""
        raise CoverslipError(f"That is too many {noun}: {'; '.join(pool.steps)}.{advice}")
    sample = draw_sample(pool.candidates, count, balance, seed)
    add_cases(study=study, sources=[candidate.source for candidate in sample], by=by, teaching=teaching)
    description = {
        "count": count,
        "balance": balance,
        "seed": seed,
        "teaching": teaching,
        "split": split,
        "unseen": unseen,
        "pool": len(pool.candidates),
    }
    study.samples.append(description)
    study.save(update_fields=["samples"])


@transaction.atomic
def remove_cases(*, study: Study, by: User | None, cases: Sequence[int] | None = None) -> None:
    """Remove the items with these ids, or else all."""
    lock_draft(study)
    items = study.items.all() if cases is None else study.items.filter(pk__in=cases)
    removed, _ = items.delete()
    remaining_kinds = set(study.items.values_list("teaching", flat=True))
    study.samples = [sample for sample in study.samples if sample["teaching"] in remaining_kinds]
    study.save(update_fields=["samples"])
    unpin_unused_predictions(study.project)
    record_event(by, "removed study cases", study, count=removed)


def require_unused_by_studies(slide: Slide) -> None:
    study = Study.objects.filter(items__in=items_showing([slide.pk])).first()
    if study:
        raise CoverslipError(f"{slide.name} is in the study '{study}', so the slide stays.")
