"""The members together: their mean score, how far they disagree, and their Grad-CAM as the overlay."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from coverslip.storage.files import read_json
from training.methods.data import SlideImage
from training.methods.ensemble.pixels import levelled
from training.methods.ensemble.recipes import UNSWAYED_FILE, Recipe
from training.methods.ensemble.trainer import load_member
from training.methods.interface import Output, Predictor

SMALLEST_SHARE = 0.3  # of the shortest side in training; below that it is a preview or a scrap


class Ensemble(Predictor):
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe, self.folder = recipe, folder
        self.members = [load_member(recipe, member, folder) for member in recipe.members]
        self._levels_ground = recipe.dark_ground and not recipe.epochs
        if self._levels_ground:
            self.colour_view = "levelled"

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        return levelled(pixels) if self._levels_ground else pixels

    def scale(self, slide: SlideImage) -> float:
        return max(1.0, self.recipe.scale(slide))

    def objection(self, slide: SlideImage) -> str:
        if not self.recipe.fits(slide):
            return "It is far larger than the images that the model learnt from."
        if min(slide.width, slide.height) < SMALLEST_SHARE * self.recipe.least_side_px:
            return "It is far smaller than the images that the model learnt from."
        return ""

    def probabilities(self, slide: SlideImage) -> NDArray[np.float64]:
        """(member, label)"""
        return np.array([member.opinion(slide).probabilities for member in self.members])

    def explain(
        self, slide: SlideImage, labels: Sequence[str], size: tuple[int, int]
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """The members' probabilities, and a map of each of these labels that peaks at its mean score."""
        places = [self.recipe.labels.index(label) for label in labels]
        opinions = [member.opinion(slide, places) for member in self.members]
        probabilities = np.array([each.probabilities for each in opinions])
        maps = np.zeros((len(places), *size[::-1]), np.float32)
        for at, (plane, place) in enumerate(zip(maps, places, strict=True)):
            for each in opinions:
                plane += each.probabilities[place] * cv2.resize(each.heat[at], size, interpolation=cv2.INTER_CUBIC)
            plane *= probabilities[:, place].mean() / max(float(plane.max()), 1e-30)
        return probabilities, maps.clip(0, 1)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        shown = [at for at, label in enumerate(self.recipe.maps) if label]
        maps = np.zeros((len(self.recipe.maps), region.height, region.width), np.float32)
        labels = [self.recipe.maps[at] for at in shown]
        probabilities, maps[shown] = self.explain(slide, labels, (region.width, region.height))
        disagreement = float(np.ptp(probabilities, axis=0).max()) if len(self.members) > 1 else None
        return Output(maps, scores=self.named(probabilities.mean(axis=0)), uncertainty=disagreement)

    def named(self, probabilities: NDArray[np.float64]) -> dict[str, float]:
        return dict.fromkeys(self.recipe.answers, 0.0) | dict(
            zip(self.recipe.labels, probabilities.tolist(), strict=True)
        )

    def out_of_fold_scores(self, slide_id: int) -> Mapping[str, float]:
        rows = [each[str(slide_id)] for each in self._unswayed if str(slide_id) in each]
        return self.named(np.mean(rows, axis=0)) if rows else {}

    @cached_property
    def _unswayed(self) -> list[dict[str, list[float]]]:
        return [read_json(self.folder / member / UNSWAYED_FILE) for member in self.recipe.members]
