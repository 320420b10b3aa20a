"""The slides that a study shows for its items. In a study of whole cases, an item has all slides of its patient.

A draft follows the patient's slides as they are now. Opening stores them as `ItemSlide` rows.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from coverslip.slides.models import Slide
from studies.design.models import Item, ItemSlide, Stage, Study


def slides_of(study: Study, items: QuerySet[Item]) -> QuerySet[Slide]:
    """All slides that these items of the study show."""
    if not study.whole_cases:
        return Slide.objects.filter(pk__in=items.values("slide"))
    if study.stage == Stage.DRAFT:
        return Slide.objects.filter(case__in=items.values("slide__case"))
    return Slide.objects.filter(pk__in=ItemSlide.objects.filter(item__in=items).values("slide"))


def slides_by_item(study: Study, items: Iterable[Item]) -> dict[int, list[Slide]]:
    """By item id, its slides. They go by name, so the order does not tell which of them was picked."""
    if not study.whole_cases:
        return {item.pk: [item.slide] for item in items}
    slides = defaultdict(list)
    if study.stage == Stage.DRAFT:
        for slide in slides_of(study, study.items.all()):
            slides[slide.case_id].append(slide)
        return {item.pk: slides[item.slide.case_id] for item in items}
    for shown in ItemSlide.objects.filter(item__study=study).select_related("slide").defer("findings"):
        slides[shown.item_id].append(shown.slide)
    return {item.pk: slides[item.pk] for item in items}


def items_showing(slide_ids: Collection[int]) -> QuerySet[Item]:
    """The items, of any study, that cannot do without one of these slides."""
    among_further = ItemSlide.objects.filter(slide__in=slide_ids).values("item")
    return Item.objects.filter(Q(slide__in=slide_ids) | Q(pk__in=among_further))


def slide_ids_by_case(study: Study) -> dict[int, list[int]]:
    slide_ids = defaultdict(list)
    for case_id, slide_id in study.project.slides.values_list("case", "pk"):
        slide_ids[case_id].append(slide_id)
    return slide_ids
