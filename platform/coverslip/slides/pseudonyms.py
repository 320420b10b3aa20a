"""Keeps pseudonyms true when cases are corrected, and gives them to rows that were stored without."""

from collections import defaultdict
from typing import Any

from django.db.models import QuerySet

from coverslip.projects.models import Case
from coverslip.projects.pseudonyms import case_part, draw_case_pseudonym, next_slide_pseudonym
from coverslip.slides.models import Slide


def follow_case(slide: Slide, former_case: Case) -> None:
    """Rename a slide that has just moved, after `former_case` has been deleted if it was left empty.

    A case that has only got another name keeps its pseudonym, and so do its slides.
    """
    case = slide.case
    _rename_for(case, slide)
    if Case.objects.filter(pk=former_case.pk).exists():
        return
    slides = list(case.slides.all())
    if all(_earlier_in(former_case, member) for member in slides):
        case.pseudonym = former_case.pseudonym
        case.save(update_fields=["pseudonym"])
        for member in slides:
            _rename_for(case, member)


def _rename_for(case: Case, slide: Slide) -> None:
    """Its earlier pseudonyms are kept, since exports and people's notebooks still have them."""
    pseudonym = _earlier_in(case, slide) or case.free_slide_pseudonym()
    earlier = [former for former in slide.former_pseudonyms.split() if former != pseudonym]
    slide.former_pseudonyms = " ".join([*earlier, slide.pseudonym])
    slide.pseudonym = pseudonym
    slide.save(update_fields=["pseudonym", "former_pseudonyms"])


def _earlier_in(case: Case, slide: Slide) -> str:
    for former in slide.former_pseudonyms.split():
        if case_part(former) == case.pseudonym:
            return former
    return ""


def give_missing_pseudonyms(cases: QuerySet[Any], slides: QuerySet[Any]) -> None:
    """For all the cases and slides of one project. A migration passes those of its own models."""
    taken = set(cases.values_list("pseudonym", flat=True))
    unnamed_cases = list(cases.filter(pseudonym="").only("pseudonym"))
    for case in unnamed_cases:
        case.pseudonym = draw_case_pseudonym(taken.__contains__)
        taken.add(case.pseudonym)
    cases.bulk_update(unnamed_cases, ["pseudonym"], batch_size=500)

    case_pseudonyms = dict(cases.values_list("pk", "pseudonym"))
    taken_in_case = defaultdict(set)
    for case_id, pseudonym in slides.values_list("case", "pseudonym"):
        taken_in_case[case_id].add(pseudonym)
    unnamed_slides = list(slides.filter(pseudonym="").only("case", "pseudonym").order_by("pk"))
    for slide in unnamed_slides:
        slide.pseudonym = next_slide_pseudonym(case_pseudonyms[slide.case_id], taken_in_case[slide.case_id])
        taken_in_case[slide.case_id].add(slide.pseudonym)
    slides.bulk_update(unnamed_slides, ["pseudonym"], batch_size=500)
