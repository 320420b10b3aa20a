"""The slides of a batch inference job: its files, matched with the rows of its manifest."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.manifest import ManifestRow, name_key, read_manifest
from coverslip.slides.numbered_planes import find_stacks, paths_by_name


class InputSlide(NamedTuple):
    """A file or a stack of numbered planes. `resolve` raises if it cannot be matched with its manifest rows."""

    name: str
    case: str
    resolve: Callable[[], tuple[Source, ManifestRow]]


def read_manifest_rows(manifest: Path) -> list[ManifestRow]:
    rows = list(read_manifest(manifest, (), ignoring=("label", "split")).values())
    if not any(row.case or row.plane is not None or row.mpp or row.stain for row in rows):
        raise CoverslipError(f"{manifest.name} names no case. It needs the column file, and case, plane, mpp or stain.")
    return rows


def match_manifest(sources: list[Source], manifest: list[ManifestRow]) -> tuple[list[InputSlide], Counter[str]]:
    """The slides to predict, and how many listed slides are missing from each case, by the case's `name_key`."""
    paths = paths_by_name(sources)
    rows_by_name = {name_key(row.file): row for row in manifest}
    slides = []
    missing = Counter[str]()
    for stack in find_stacks(manifest):
        if stack.is_among(paths):
            slides.append(InputSlide(stack.name, stack.case, partial(stack.source_and_row, paths)))
        else:
            missing[name_key(stack.case)] += 1
    for source in sources:
        row = rows_by_name.get(name_key(source.name), ManifestRow())
        if row.plane is None:
            namesakes = paths.get(name_key(source.path.name), [])
            slides.append(InputSlide(source.name, row.case, partial(_resolve_file, source, row, namesakes)))
    for name, row in rows_by_name.items():
        if row.plane is None and name not in paths:
            missing[name_key(row.case)] += 1
    return slides, missing


def _resolve_file(source: Source, row: ManifestRow, namesakes: Sequence[Path]) -> tuple[Source, ManifestRow]:
    if row.mpp and len(namesakes) > 1:
        raise CoverslipError("several files have this name, so the manifest's pixel size could mean any of them")
    return source, row
