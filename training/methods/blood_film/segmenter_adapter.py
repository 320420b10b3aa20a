"""Lets another method's segmenter see every film as if it had the same stain and the same size of red cell."""

from dataclasses import dataclass, replace
from typing import Any, cast

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB, SlideReader
from coverslip.imaging.tissue import Tissue
from training.methods.arrays import Plane
from training.methods.blood_film.film import cell_px_of, film_of
from training.methods.blood_film.predictor import Finder
from training.methods.data import Dataset, SlideImage
from training.methods.interface import Predictor

# Far more than the true 7.5: a method for tissue shrinks its pictures to about a micrometre a pixel, and no dot of
# chromatin would be left.
NOMINAL_CELL_UM = 28


@dataclass(frozen=True)
class _Restaining:
    image: SlideImage

    def read(self, window: Window) -> RGB:
        return film_of(self.image).restained(self.image.reader.read(window))


@dataclass(frozen=True)
class RestainedImage(SlideImage):
    @classmethod
    def of(cls, image: SlideImage, usual_cell_px: float) -> "RestainedImage":
        return replace(cls(**vars(image)), mpp=NOMINAL_CELL_UM / cell_px_of(image, usual_cell_px))

    @property
    def _original(self) -> SlideImage:
        return SlideImage(**vars(self))

    @property
    def reader(self) -> SlideReader:
        return cast(SlideReader, _Restaining(self._original))

    def tissue(self) -> Tissue:
        return self._original.tissue()


def restained(data: Dataset, usual_cell_px: float) -> Dataset:
    splits: dict[str, Any] = {
        side: [
            replace(each, image=RestainedImage.of(each.image, usual_cell_px), state=(each.state, usual_cell_px))
            for each in getattr(data, side)
        ]
        for side in ("train", "validation")
    }
    return replace(data, **splits)


class SegmenterAdapter(Finder):
    def __init__(self, guest: Predictor, usual_cell_px: float) -> None:
        super().__init__(usual_cell_px)
        self._guest, self.region_px = guest, guest.region_px

    def scale(self, slide: SlideImage) -> float:
        return self._guest.scale(RestainedImage.of(slide, self.usual_cell_px))

    def probabilities(self, slide: SlideImage, window: Window) -> Plane:
        planes = self._guest.predict(RestainedImage.of(slide, self.usual_cell_px), window).map
        assert planes is not None, "a segmenter returns a map"
        return planes[0]
