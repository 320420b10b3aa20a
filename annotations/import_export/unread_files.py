"""Which slides a file may be about that an import has not read. Such a slide is not known to be fully annotated."""

import re
from collections.abc import Collection
from pathlib import Path

from annotations.formats import containers, file_reader
from annotations.formats.other_formats import OtherFormat, UnknownFormat
from annotations.import_export.slide_matching import SlideFinder, file_limits, image_keys
from coverslip.errors import CoverslipError
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide

# What programs propose, and people type, for a file whose name is to say nothing about its image.
GENERIC_NAME = re.compile(
    r"(annotation|object|detection|label|mask|shape|region|roi|roiset|selection|export|untitled)s?( \(\d+\))?"
    r"(\.\w+)+|[-\d]+\.roi"
)


def slides_concerned(file: Path, finder: SlideFinder, slides: Collection[Slide]) -> set[Slide]:
    """Those of the slides that the file's name, its folder's name or its content points to."""
    named = set(finder.candidates_for(file))
    if not named:
        words = _words(file.name) + _words(file.parent.name)
        named = {slide for slide in slides if _words(image_keys(slide.name)[-1]) in words}
    if not file.is_file():  # it is inside a zip
        return named
    try:
        if file_reader.may_name_images(file, file_limits()):
            return named | _named_in_content(file, slides)
        return named or (set(slides) if GENERIC_NAME.fullmatch(name_key(file.name)) else set())
    except OtherFormat:
        return named or set(slides)
    except UnknownFormat:
        return named or _mentioned(file, slides)
    except (CoverslipError, OSError):  # it may be about any image, and cannot tell which
        return named if finder.candidates_for(file) else set(slides)


def _words(name: str) -> str:
    """The runs of letters and digits, so spaced that nail1 is found in nail1_copy, and not in nail10."""
    return " " + " ".join(re.findall(r"[^\W_]+", name_key(name))) + " "


def _named_in_content(file: Path, slides: Collection[Slide]) -> set[Slide]:
    keys = set()
    for annotation_set in file_reader.read(file, file_limits()):
        keys.update(image_keys(annotation_set.image or annotation_set.image_hint))
    return {slide for slide in slides if keys.intersection(image_keys(slide.name))}


def _mentioned(file: Path, slides: Collection[Slide]) -> set[Slide]:
    """The slides that JSON or XML of an unknown kind mentions. Tables do not count, as a manifest names them all."""
    if file.suffix.lower() not in containers.TEXT_SUFFIXES:
        return set()
    with file.open("rb") as stream:
        text = name_key(stream.read(file_limits().file_bytes).decode(errors="replace"))
    mentioned = set()
    for slide in slides:
        whole_name, *stems = image_keys(slide.name)
        if whole_name in text or any(f'"{stem}"' in text for stem in stems):
            mentioned.add(slide)
    return mentioned
