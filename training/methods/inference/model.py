"""A version's loaded parts, and which slides they can judge."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from coverslip.imaging.reader import open_slide
from training.methods.data import SlideImage
from training.methods.interface import Found, Predictor
from training.methods.model_input import ModelInput


@dataclass(frozen=True)
class Model:
    """The loaded parts of a version, with its targets and the slides that it can judge.

    `maps` names the maps, where there is not one for each target. `namer` is the part that classifies objects.
    The classes that are `map_only` are stretches of tissue and no targets: they are traced, but not counted.
    With a `field_px`, a slide is scored by its densest field of that many working pixels, and otherwise as a whole.
    """

    predictors: Sequence[Predictor]
    targets: Sequence[str]
    mpp: float | None = None
    stains: Sequence[str] = ()
    maps: Sequence[str] = ()
    namer: Predictor | None = None
    finds: bool = True
    field_px: int | None = None
    model_input: ModelInput = field(default_factory=ModelInput)
    map_only: Sequence[str] = ()

    @property
    def map_names(self) -> Sequence[str]:
        return self.maps or self.targets

    @property
    def finder(self) -> Predictor:
        """The part that looks at the slide. Any others classify what it finds."""
        return self.predictors[0]

    def seeks(self, name: str) -> bool:
        """Whether near misses of this class are worth a look: those of targets, or of all objects if it has none."""
        return name in self.targets if self.targets else name not in self.map_only

    def name(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        """The objects with the classes that the `namer` gives them."""
        slide = slide.seen_through(self.model_input)
        return self.namer.classify(slide, objects) if self.namer and objects else objects

    def objection(self, slide: SlideImage) -> str:
        """Why it cannot search this slide, or an empty string."""
        if mismatch := self.mismatch(slide):
            return mismatch
        if not self.finds:
            return "This version classifies objects that are marked, but finds none: it had no outlines to learn from."
        return ""

    def mismatch(self, slide: SlideImage) -> str:
        """Why the slide does not suit it, or an empty string."""
        if self.mpp and not slide.mpp:
            return "Its pixel size is unknown, and the model needs one."
        if slide.stain and self.stains and slide.stain.casefold() not in map(str.casefold, self.stains):
            return f"It is stained with {slide.stain}; the model has only seen {', '.join(self.stains)}."
        slide = slide.seen_through(self.model_input)
        if slide.model_input and (objection := slide.model_input.objection(open_slide(slide.path).channels)):
            return objection
        for predictor in self.predictors:
            if objection := predictor.objection(slide):
                return objection
        return ""
