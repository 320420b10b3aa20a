"""The members together: their mean score, how far they disagree, and their Grad-CAM as the overlay."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.storage.files import read_json
from coverslip.wording import counted
from training.methods.data import SlideImage
from training.methods.ensemble.fields import paint_fields, sample_fields
from training.methods.ensemble.finetuning import TunedMember
from training.methods.ensemble.frozen import FrozenMember
from training.methods.ensemble.pixels import level_ground
from training.methods.ensemble.recipes import OUT_OF_FOLD_FILE, Recipe
from training.methods.interface import Output, Predictor

SMALLEST_SHARE = 0.3  # of the shortest side in training; below that it is a preview or a scrap
FIELD_MAP_PX = 2048


class EnsemblePredictor(Predictor):
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe = recipe
        self.folder = folder
        member_class = TunedMember if recipe.fine_tunes else FrozenMember
        self.members = [member_class.load(member, recipe, folder / member) for member in recipe.members]
        self._levels_ground = recipe.dark_ground and not recipe.fine_tunes
        if self._levels_ground:
            self.colour_view = "levelled"

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        return level_ground(pixels) if self._levels_ground else pixels

    def scale(self, slide: SlideImage) -> float:
        return max(1.0, self.recipe.scale(slide))

    def map_scale(self, slide: SlideImage) -> float:
        if not self.recipe.in_fields(slide):
            return self.scale(slide)
        return max(self.scale(slide), max(slide.width, slide.height) / FIELD_MAP_PX)

    def caveat(self, slide: SlideImage) -> str:
        if self.recipe.of_slides or not self.recipe.in_fields(slide):
            return ""
        fields = counted(len(sample_fields(slide, self.recipe)), "field")
        return f"It is far larger than the images that the model learnt from, so its label is the mean of {fields}."

    def objection(self, slide: SlideImage) -> str:
        if not self.recipe.fits(slide):
            return "It is far larger than the images that the model learnt from."
        if self._is_scrap(slide):
            return "It is far smaller than the images that the model learnt from."
        if self.recipe.in_fields(slide) and not slide.tissue().mask.any():
            return "No tissue was found on it."
        return ""

    def _is_scrap(self, slide: SlideImage) -> bool:
        """Sections differ much in size, so a model of whole slides compares with one field."""
        least_side_px = self.recipe.least_side_px
        if self.recipe.of_slides:
            least_side_px = min(least_side_px, round(self.recipe.field_px * self.recipe.scale(slide)))
        return min(slide.width, slide.height) < SMALLEST_SHARE * least_side_px

    def probabilities(self, slide: SlideImage) -> NDArray[np.float64]:
        """The probabilities (member, label)."""
        if self.recipe.in_fields(slide):
            return self._field_probabilities(slide).mean(axis=1)
        return np.array([member.predict(slide).probabilities for member in self.members])

    def _field_probabilities(self, slide: SlideImage) -> NDArray[np.float64]:
        """The probabilities (member, field, label). Only frozen members judge fields."""
        members = cast(list[FrozenMember], self.members)
        return np.array([member.field_probabilities(slide) for member in members])

    def explain(
        self, slide: SlideImage, labels: Sequence[str], size: tuple[int, int]
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """The probabilities (member, label), and a map of each of these labels that peaks at its mean score.

        Of a slide that is judged in fields, the map shows each field's own score.
        """
        columns = [self.recipe.labels.index(label) for label in labels]
        if self.recipe.in_fields(slide):
            by_field = self._field_probabilities(slide)
            fields = sample_fields(slide, self.recipe)
            return by_field.mean(axis=1), paint_fields(slide, fields, by_field.mean(axis=0)[:, columns], size)
        outputs = [member.predict(slide, columns) for member in self.members]
        probabilities = np.array([output.probabilities for output in outputs])
        width, height = size
        maps = np.zeros((len(labels), height, width), np.float32)
        for index, column in enumerate(columns):
            plane = maps[index]
            for output in outputs:
                heat = cv2.resize(output.heat[index], size, interpolation=cv2.INTER_CUBIC)
                plane += output.probabilities[column] * heat
            plane *= probabilities[:, column].mean() / max(float(plane.max()), 1e-30)
        return probabilities, maps.clip(0, 1)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        shown = [index for index, label in enumerate(self.recipe.maps) if label]
        labels = [self.recipe.maps[index] for index in shown]
        probabilities, heat_maps = self.explain(slide, labels, (region.width, region.height))
        maps = np.zeros((len(self.recipe.maps), region.height, region.width), np.float32)
        maps[shown] = heat_maps
        disagreement = float(np.ptp(probabilities, axis=0).max()) if len(self.members) > 1 else None
        return Output(maps, scores=self._class_scores(probabilities.mean(axis=0)), uncertainty=disagreement)

    def out_of_fold_scores(self, slide_id: int) -> Mapping[str, float]:
        key = str(slide_id)
        rows = [by_slide[key] for by_slide in self._out_of_fold_probabilities if key in by_slide]
        return self._class_scores(np.mean(rows, axis=0)) if rows else {}

    def _class_scores(self, probabilities: NDArray[np.float64]) -> dict[str, float]:
        """A score for every answer, which is 0 for those that it has not learnt."""
        scores = dict.fromkeys(self.recipe.answers, 0.0)
        scores.update(zip(self.recipe.labels, probabilities.tolist(), strict=True))
        return scores

    @cached_property
    def _out_of_fold_probabilities(self) -> list[dict[str, list[float]]]:
        """For each member, by the id of the training slide."""
        return [read_json(self.folder / member / OUT_OF_FOLD_FILE) for member in self.recipe.members]
