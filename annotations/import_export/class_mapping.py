"""Mapping the class names in annotation files to a project's classes."""

from collections.abc import Mapping, Sequence
from functools import cache

from annotations.formats.records import BACKGROUND, IGNORE, REJECTED, REVIEWED, UNCLASSIFIED, AnnotationItem
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.wording import listed

SPECIAL_NAMES = (BACKGROUND, IGNORE, REVIEWED, REJECTED)
SKIP = "skip"
ALL_OTHERS = "*"


def parse_mapping(text: str) -> dict[str, str]:
    """Parse `FROM=TO,...`. A FROM may have commas in it."""
    pairs = {}
    pending = ""
    for part in filter(str.strip, text.split(",")):
        if "=" in part:
            source, _, target = (pending + part).rpartition("=")
            pairs[source.strip()] = target.strip()
            pending = ""
        else:
            pending += part + ","
    if pending:
        raise CoverslipError(f"'{pending[:-1]}' in the mapping is not of the form FROM=TO.")
    return pairs


def class_key(name: str) -> str:
    """The form in which class names are compared. Neither letter case nor the kind of space matters."""
    return " ".join(name_key(name).split()) or UNCLASSIFIED


def build_class_map(project: Project, pairs: Mapping[str, str]) -> dict[str, str]:
    """The project's name for each `class_key` of a file: its own names map to themselves, and `pairs` adds others."""
    own_names = [*SPECIAL_NAMES, *project.classes.values_list("name", flat=True)]
    class_map = {class_key(name): name for name in own_names}
    targets = {SKIP: SKIP} | class_map
    for source, target in pairs.items():
        if class_key(target) not in targets:
            known = ", ".join(targets.values())
            raise CoverslipError(f"The mapping names an unknown class '{target}'. Known: {known}.")
        class_map[class_key(source)] = targets[class_key(target)]
    return class_map


def map_names(
    items: Sequence[AnnotationItem], class_map: Mapping[str, str], project: Project, *, of_mask: bool
) -> list[str]:
    """The project's name for each item. Names that the map lacks are refused.

    A crowd or a difficult object is unknown ground, unless the map has its flagged name.
    """

    @cache
    def mapped_name(name: str) -> str:
        return class_map.get(class_key(name)) or class_map.get(ALL_OTHERS, "")

    def meaning(item: AnnotationItem) -> str:
        if item.mapped:
            return item.name
        if not item.flag:
            return mapped_name(item.name)
        unflagged = mapped_name(item.name)
        default = unflagged if unflagged in (SKIP, *SPECIAL_NAMES) else IGNORE
        return class_map.get(class_key(item.flagged_name), default)

    names = list(map(meaning, items))
    if not all(names):
        unknown = [item.name or UNCLASSIFIED for item, name in zip(items, names, strict=True) if not name]
        raise _unknown_names_error(list(dict.fromkeys(unknown)), project, of_mask=of_mask)
    return names


def _unknown_names_error(unknown: list[str], project: Project, *, of_mask: bool) -> CoverslipError:
    if of_mask:
        return CoverslipError(
            f"the mask has the values {listed(unknown)}, which have no meaning yet. "
            f"Map each to a class, background or ignore, as in {_example_for_mask(unknown, project)}"
        )
    return CoverslipError(
        f"unknown class {listed(sorted(unknown), 12)}. Map it to one of the project's, as in --map "
        f"'{min(unknown)}=CLASS', or to {SKIP}"
    )


def _example_for_mask(values: list[str], project: Project) -> str:
    """The classes in their order, where the values may count them. A mask cannot say so, so this is never assumed."""
    # Not from the class map: it comes from a job's JSON, whose keys PostgreSQL reorders.
    classes = [shape_class.name for shape_class in project.classes.all() if shape_class.name not in SPECIAL_NAMES]
    in_order = {str(value): name for value, name in enumerate([BACKGROUND, *classes])}
    if not in_order.keys() >= set(values):
        return f"0={BACKGROUND},{values[0]}=CLASS"
    return ",".join(f"{value}={name}" for value, name in in_order.items())
