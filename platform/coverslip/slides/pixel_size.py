"""Choosing a slide's pixel size among the manifest's, the file's and others, with a note on any that was overruled."""

import math
from collections import defaultdict
from typing import NamedTuple

from coverslip.wording import listed

SAME_WITHIN = 0.001  # files store a resolution as a fraction, and people round what they copy from them


class PixelSize(NamedTuple):
    """The chosen size. The `note` names no file, so that files with the same note can share it."""

    mpp: float | None
    note: str = ""


def choose_pixel_size(
    *, manifest: float | None, in_file: float | None, fallback: float | None, stored: float | None = None
) -> PixelSize:
    """The first that is known: the manifest's, that of a slide that is there already, the file's, the `fallback`.

    The `fallback` is given for a whole batch, in which scans and camera images may be mixed.
    """
    if manifest:
        if stored and _differ(manifest, stored):
            return PixelSize(manifest, f"The manifest changed the pixel size from {stored:g} to {manifest:g} µm.")
        if in_file and _differ(manifest, in_file):
            note = f"The manifest's pixel size of {manifest:g} µm overrules the file's own {in_file:g} µm."
            return PixelSize(manifest, note)
        return PixelSize(manifest)
    if stored:
        kept = f"The slide was there already and keeps its pixel size of {stored:g} µm"
        way_out = "Change it with a manifest, or in the viewer under Details."
        if in_file and _differ(stored, in_file):
            return PixelSize(stored, f"{kept}, although the file says {in_file:g} µm. {way_out}")
        if fallback and _differ(stored, fallback):
            return PixelSize(stored, f"{kept}, not the {fallback:g} µm given for files without one. {way_out}")
        return PixelSize(stored)
    if in_file and fallback and _differ(in_file, fallback):
        used = f"The file's own pixel size of {in_file:g} µm was used"
        way_out = "If the file is wrong, give the right one in a manifest."
        return PixelSize(in_file, f"{used}, not the {fallback:g} µm given for files without one. {way_out}")
    return PixelSize(in_file or fallback)


def _differ(first: float, second: float) -> bool:
    return not math.isclose(first, second, rel_tol=SAME_WITHIN)


class SharedNotes:
    """Collects notes about files, and gives each note once with all its files, not once for each of 700 slides."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)

    def add(self, file: str, note: str) -> None:
        if note:
            self._files[note].append(file)

    def sentences(self) -> list[str]:
        return [f"{listed(files, most=20)}: {note}" for note, files in self._files.items()]
