"""Chooses among the pictures of one file, such as its scenes, series and time points. None is dropped in silence."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from coverslip.imaging.conversion.source_image import SourceImage, join_planes
from coverslip.imaging.conversion.tiff_pages import PLANES, UnclearPages
from coverslip.imaging.errors import UnreadableSlide
from coverslip.wording import listed

IMAGE = "image"  # one of a container's, which has a name
COLOUR_CHANNEL = "colour channel"  # a whole RGB picture, such as that under polarised light
GREY = 10**6  # in the place of a colour channel: all grey channels, which make one picture after those in colour
MOST_LISTED = 100


@dataclass(frozen=True)
class Picture:
    """One image of a file with all its planes and channels. `place` is such as {"scene": 0, "time point": 3}."""

    place: Mapping[str, int]
    load: Callable[[], SourceImage]
    name: str = ""


def choose_picture(pictures: Sequence[Picture], option: str) -> SourceImage:
    """`option` is the user's answer: the number of a picture, "planes", or none yet."""
    if not pictures:
        raise UnreadableSlide("it holds no picture")
    if len(pictures) == 1:
        return pictures[0].load()
    axes = _varying_axes(pictures)
    noun = axes[0] if len(axes) == 1 else "picture"
    count = len(pictures)
    if axes == [COLOUR_CHANNEL] and not option.isdecimal():
        option = "1"
    if option.isdecimal() and 1 <= int(option) <= count:
        image = pictures[int(option) - 1].load()
        return replace(image, caveat=f"Only {noun} {option} of its {count} is shown and used. {image.caveat}".strip())
    if option == PLANES:
        planes = {f"{noun} {number}": picture.load() for number, picture in enumerate(pictures, 1)}
        if all(plane.planes == 1 for plane in planes.values()):
            return replace(join_planes(planes), note=f"Its {count} {noun}s are taken as focal planes.")
    finding = f"it holds {count} {noun}s"
    if len(axes) > 1 or pictures[0].name:
        outermost_axis = IMAGE if pictures[0].name else axes[0]
        finding += f": {listed(_describe(pictures, outermost_axis), most=MOST_LISTED)}"
    raise UnclearPages(finding, f"--pages 1 to {count} to take one")


def _varying_axes(pictures: Sequence[Picture]) -> list[str]:
    indices: dict[str, set[int]] = {}
    for picture in pictures:
        for axis, index in picture.place.items():
            indices.setdefault(axis, set()).add(index)
    return [axis for axis in indices if len(indices[axis]) > 1]


def _describe(pictures: Sequence[Picture], axis: str) -> Iterator[str]:
    """Which numbers belong to each step of the outermost axis, such as "1 to 3 are the time points of scene 1"."""
    first = 1
    for index, grouped in itertools.groupby(pictures, lambda picture: picture.place.get(axis, 0)):
        group = list(grouped)
        name = group[0].name or f"{axis} {index + 1}"
        last = first + len(group) - 1
        parts = " and ".join(f"{inner_axis}s" for inner_axis in _varying_axes(group))
        yield f"{first} to {last} are the {parts} of {name}" if parts else f"{first} is {name}"
        first = last + 1
