"""The groups of LabelMe and CVAT, by which an object in several pieces is one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import shapely

from annotations.formats import rings
from annotations.formats.records import AnnotationItem


def join_groups(grouped_items: Iterable[tuple[str, AnnotationItem]]) -> list[AnnotationItem]:
    """The items in their order, with the outlines of one class and group as one. An empty group is none."""
    members: dict[object, list[AnnotationItem]] = defaultdict(list)
    for position, (group, item) in enumerate(grouped_items):
        joins = group and item.kind == "outline"
        members[(group, item.name, item.flag) if joins else position].append(item)
    items = []
    for first, *others in members.values():
        if others:
            parts = shapely.get_parts([item.geometry for item in (first, *others)])
            first = replace(first, geometry=rings.merge_parts(parts.tolist()))
        items.append(first)
    return items
