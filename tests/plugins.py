"""Methods from outside the product, which know nothing but the public interface."""

import json
from dataclasses import replace

import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import pooled_ratio
from training.methods.inference.tracing import trace_findings
from training.methods.interface import Method, Output, Part, Plan, Predictor, Problem
from training.methods.results import Evaluation, Metric
from training.methods.segmenter import Segmenter


def brightness(image):
    return float(image.reader.read(Window.covering(image.width, image.height, 4)).mean())


class BrightnessScorer(Part):
    """Scores whole slides: the darker, the more positive."""

    name = "scorer"
    needs = frozenset({"label"})
    gate_metric = "accuracy"

    def problems(self, data):
        both = {example.label for example in data.train} >= {"positive", "negative"}
        return [] if both else [Problem("Label a positive and a negative slide.", "label")]

    def plan(self, data, request):
        return Plan("Compares mean brightness.", seconds=1)

    def fit(self, data, plan, folder, report):
        labels = ("positive", "negative")
        means = [np.mean([brightness(each.image) for each in data.train if each.label == label]) for label in labels]
        (folder / "means.json").write_text(json.dumps(means))

    def load(self, plan, folder):
        return BrightnessPredictor(*json.loads((folder / "means.json").read_text()))

    def evaluate(self, predictor, data, pictures, report):
        right = {
            each.case: (
                int((predictor.predict(each.image, None).scores["positive"] > 0.5) == (each.label == "positive")),
                1,
            )
            for each in data.validation
        }
        return Evaluation([Metric("accuracy", "Accuracy", pooled_ratio(right, undefined="no slides"), counts=right)])


class BrightnessPredictor(Predictor):
    def __init__(self, positive, negative):
        self.positive, self.negative = positive, negative

    def predict(self, slide, region):
        score = (self.negative - brightness(slide)) / (self.negative - self.positive)
        return Output(scores={"positive": float(np.clip(score, 0, 1))})


class DarknessSegmenter(Segmenter):
    """Calls dark pixels the first target. The seed is how many pixels too far right it puts them."""

    def plan(self, data, request):
        return Plan("Thresholds green.", 1, data.train[0].image.mpp, {"shift": request.seed, "n": len(data.targets)})

    def fit(self, data, plan, folder, report):
        report(1.0, curves={"Training loss": 0.5})

    def load(self, plan, folder):
        return DarknessPredictor(shift=plan.settings["shift"], targets=plan.settings["n"], mpp=plan.mpp)


class DarknessPredictor(Predictor):
    region_px = 512

    def __init__(self, shift=0, targets=1, mpp=None):
        self.shift, self.targets, self.mpp = shift, targets, mpp

    def scale(self, slide):
        return self.mpp / slide.mpp if self.mpp else 1.0

    def predict(self, slide, region):
        green = slide.reader.read(region.part(-self.shift, 0, region.width, region.height))[..., 1]
        planes = np.zeros((self.targets, region.height, region.width), np.float32)
        planes[0] = ((170 - green.astype(np.float32)) / 150).clip(0, 1)
        return Output(map=planes)


class PaletteMapper(Segmenter):
    """Maps every class by the colour in the middle of its first shape, without a target and without torch."""

    learns_further_classes = True
    needs_target = False
    annotation_style = "paint"

    def has_labels(self, example):
        return bool(example.tally)

    def view(self, data):
        return data.without_call()

    def problems(self, data):
        marked = any(example.has_marks_of(data.targets) for example in data.train)
        return [] if marked else [Problem("Draw something.", "draw")]

    def plan(self, data, request):
        return Plan("Compares colours.", 1, regions=list(data.targets))

    def fit(self, data, plan, folder, report):
        colours = {}
        for example in data.train:
            for mark in example.marks:
                x, y = mark.geometry.representative_point().coords[0]
                colours.setdefault(mark.name, example.image.reader.read(Window(int(x), int(y), 1, 1))[0, 0].tolist())
        (folder / "colours.json").write_text(json.dumps({name: colours.get(name) for name in data.targets}))

    def load(self, plan, folder):
        return PalettePredictor(json.loads((folder / "colours.json").read_text()))


class PalettePredictor(Predictor):
    region_px = 512

    def __init__(self, colours):
        self.colours = colours

    def planes(self, slide, region):
        pixels = slide.reader.read(region).astype(np.float32)
        distances = [np.abs(pixels - (colour or [999] * 3)).max(axis=2) for colour in self.colours.values()]
        return (1 - np.stack(distances) / 30).clip(0, 1).astype(np.float32)

    def predict(self, slide, region):
        return Output(map=self.planes(slide, region))


class DotFinder(PaletteMapper):
    """Finds and names objects of one colour each, and gives findings without a map, as the cell method does."""

    name = "finder"
    annotation_style = "count"
    needs = frozenset({"point", "box", "outline", "reviewed"})
    classifies = True
    starting_threshold = 1e-12

    def plan(self, data, request):
        return Plan("Compares colours.", 1)

    def load(self, plan, folder):
        return DotPredictor(super().load(plan, folder).colours)

    def evaluate(self, predictor, data, pictures, report):
        return super().evaluate(PalettePredictor(predictor.colours), data, pictures, report)


class DotPredictor(PalettePredictor):
    def predict(self, slide, region):
        wider = region.part(-32, -32, region.width + 64, region.height + 64)
        findings = trace_findings(self.planes(slide, wider), list(self.colours), wider, slide.grid().box)
        inside = [found for found in findings if region.box.contains(found.geometry.centroid)]
        return Output(findings=[replace(found, sureness=found.score) for found in inside])

    def classify(self, slide, objects):
        named = []
        for found in objects:
            x, y = found.geometry.representative_point().coords[0]
            scores = self.planes(slide, Window(int(x), int(y), 1, 1)).ravel()
            named.append(replace(found, name=list(self.colours)[scores.argmax()], sureness=float(scores.max())))
        return named


PALETTE = Method("Palette", (PaletteMapper(),))
DOTS = Method("Dots", (DotFinder(),))
BRIGHTNESS = Method("Brightness", (BrightnessScorer(),))
DARKNESS = Method("Darkness", (DarknessSegmenter(),))
