"""Lets another method's segmenter see every film as if it had the same stain and the same size of red cell."""

from dataclasses import dataclass, replace
from typing import cast

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.tissue import Tissue
from training.methods.blood_film.film import measure_film, resolve_cell_px
from training.methods.data import Dataset, Example, SlideImage

# Far more than the true 7.5: a method for tissue shrinks its pictures to about a micrometre a pixel, and no dot of
# chromatin would be left.
NOMINAL_CELL_UM = 28


@dataclass(frozen=True)
class _RestainingReader:
    image: SlideImage

    def read(self, window: Window) -> RGB:
        return measure_film(self.image).restain(self.image.reader.read(window))


@dataclass(frozen=True)
class RestainedImage(SlideImage):
    """A slide whose reader gives stain-normalised pixels."""

    @property
    def _original(self) -> SlideImage:
        return SlideImage(**vars(self))

    @property
    def reader(self) -> SlideReader:
        return cast(SlideReader, _RestainingReader(self._original))

    def tissue(self) -> Tissue:
        return self._original.tissue()


def restain_image(image: SlideImage, training_cell_px: float) -> RestainedImage:
    """The image with the standard stain, and a pixel size at which its red cells are `NOMINAL_CELL_UM` wide."""
    mpp = NOMINAL_CELL_UM / resolve_cell_px(image, training_cell_px)
    return replace(RestainedImage(**vars(image)), mpp=mpp)


def restain_dataset(data: Dataset, training_cell_px: float) -> Dataset:
    def restain(example: Example) -> Example:
        image = restain_image(example.image, training_cell_px)
        return replace(example, image=image, state=(example.state, training_cell_px))

    return replace(data, train=list(map(restain, data.train)), validation=list(map(restain, data.validation)))
