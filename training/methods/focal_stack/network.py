"""The published networks, ANN-1 and ANN-2, and the single network that judges each plane alone."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Values, save_arrays
from training.methods.caching import remembered
from training.methods.data import Dataset, SlideImage
from training.methods.focal_stack import published
from training.methods.focal_stack.labels import Known, type_of
from training.methods.focal_stack.outlines import on_slide
from training.methods.focal_stack.pairing import best_outlines, within
from training.methods.focal_stack.predictor import REGION_PX, Counter, Names, Sifted, with_margin, write_card
from training.methods.focal_stack.shape import NAMES, POWERS
from training.methods.focal_stack.sizes import Sizes, learn_sizes
from training.methods.interface import Reporter

WEIGHTS = "networks.safetensors"
ANN_1, ANN_2 = (8, 8), (30, 30)
STEPS, WEIGHT_DECAY = 300, 0.3
ENOUGH_PASSED = 10


def _train(name: str, inputs: Values, outputs: Values, hidden: tuple[int, int], seed: int) -> Arrays:
    """The scaling of inputs and outputs is folded into the first and the last layer."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    (in_mean, in_spread), (out_mean, out_spread) = (
        (each.mean(axis=0), np.where(each.std(axis=0) > 1e-6, each.std(axis=0), 1)) for each in (inputs, outputs)
    )
    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        solver="lbfgs",
        alpha=WEIGHT_DECAY,
        max_iter=STEPS,
        random_state=seed,
    )
    wanted = (outputs - out_mean) / out_spread
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the number of steps is the limit
        network.fit((inputs - in_mean) / in_spread, wanted[:, 0] if wanted.shape[1] == 1 else wanted)
    (first, second, last), biases = network.coefs_, network.intercepts_
    layers = (
        np.vstack([first / in_spread[:, None], biases[0] - (in_mean / in_spread) @ first]),
        np.vstack([second, biases[1]]),
        np.vstack([last * out_spread, biases[2] * out_spread + out_mean]),
    )
    return {f"{name}.{index}": np.ascontiguousarray(layer) for index, layer in enumerate(layers)}


def _run(weights: Arrays, name: str, values: Values) -> Values:
    """The last row of each layer is its bias."""
    for index in range(3):
        layer = weights[f"{name}.{index}"]
        values = (np.tanh(values) if index else values) @ layer[:-1] + layer[-1]
    return values


def _fused(weights: Arrays, features: Values) -> Values:
    return np.hstack([_run(weights, f"ann1.{index}", features[..., index]) for index in range(len(NAMES))])


def _unit(sizes: Sizes) -> float:
    return sizes.cell_px / sizes.scale / published.CELL_PX


def _look(slide: SlideImage, window: Window, sizes: Sizes) -> Arrays:
    planes = slide.reader.read_planes(window)
    return vars(published.segment(~planes if sizes.bright else planes, _unit(sizes)))


class NetworkCounter(Counter):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.weights = load_file(folder / WEIGHTS)

    def sift(self, slide: SlideImage, window: Window) -> Sifted:
        seen = _look(slide, window, self.sizes_on(slide))
        features = seen["features"]
        if self.card["by_plane"]:
            plausible = published.plausible(features)
            each = _run(self.weights, "plane", features).clip(0, 1) * plausible[..., None]
            passed: Values = plausible.sum(axis=1) > 0
            outputs = each[np.arange(len(each)), each.sum(axis=2).argmax(axis=1)]
        else:
            passed = published.passes_filter(features)
            outputs = _run(self.weights, "ann2", _fused(self.weights, features)).clip(0, 1)
        table = np.pad(outputs, ((0, 0), (0, len(self.names.others))))
        return Sifted(on_slide(seen["outlines"], window), passed, outputs.sum(axis=1).clip(0, 1), table.__getitem__)


class Component(NamedTuple):
    features: Values
    is_target: bool
    type: str | None


def _labelled(known: Known, region: Window, sizes: Sizes, data: Dataset) -> list[Component]:
    """The components that people have had their say on."""
    slide = known.example.image
    window = with_margin(region, slide, sizes)
    name = "-".join(f"{each:g}" for each in (*window.bounds, window.scale, _unit(sizes), sizes.bright))
    seen = remembered(slide, f"counter-components-2-{name}", lambda: _look(slide, window, sizes))
    outlines = on_slide(seen["outlines"], window)
    meant, several = best_outlines(known.target_shapes, outlines, np.ones(len(outlines)))
    types = {at: type_of(known.targets[mark], data) for mark, at in meant.items()}
    usable = (known.covers(outlines) & ~several) | np.isin(np.arange(len(outlines)), [*types])
    own = np.flatnonzero(usable & within(outlines, region)).tolist()
    return [Component(seen["features"][at], at in types, types.get(at)) for at in own]


def fit(data: Dataset, mpp: float | None, folder: Path, report: Reporter, *, by_plane: bool, seed: int) -> None:
    slides = [Known(example, data) for example in data.train]
    report(0, "Measuring the marked objects")
    sizes, objects = learn_sizes(slides, mpp), []
    for done, known in enumerate(slides):
        slide = known.example.image
        for region in known.regions(slide.grid(sizes.scale_on(slide)), REGION_PX):
            report(0.1 + 0.6 * done / len(slides), f"Looking at field {done + 1} of {len(slides)}")
            objects += _labelled(known, region, sizes, data)
    if not any(each.is_target for each in objects):
        raise CoverslipError(
            "The published segmentation finds none of the marked objects. Use the standard preset, which learns "
            "their sizes and splits touching cells."
        )
    names = Names.of(data, {each.type for each in objects if each.is_target})
    alone = len(names.targets) == 1
    objects = [each for each in objects if alone or each.type or not each.is_target]
    features = np.array([each.features for each in objects])
    wanted = np.array(
        [[each.is_target and (alone or each.type == name) for name in names.targets] for each in objects], float
    )
    types = {
        name: np.array(
            published.TYPE_VALUES.get(name.casefold()) or np.median(features[wanted[:, at] > 0], axis=(0, 1))
        )
        for at, name in enumerate(names.targets)
    }

    report(0.7, "Training the networks")
    if by_plane:
        passed = published.plausible(features).ravel()
        rows, wanted = features.reshape(-1, len(NAMES)), wanted.repeat(published.PLANES, axis=0)
    else:
        passed, rows = published.passes_filter(features), features
    if wanted[passed].sum() >= ENOUGH_PASSED:  # or else there would be next to nothing to learn from
        rows, wanted = rows[passed], wanted[passed]
    weights = _train("plane", rows, wanted, ANN_2, seed) if by_plane else _two_stages(rows, wanted, types, seed)
    save_arrays(folder / WEIGHTS, weights)
    scaled = {name: (values * _unit(sizes) ** POWERS).tolist() for name, values in types.items()}
    write_card(folder, names, sizes=asdict(sizes), by_plane=by_plane, types=scaled)


def _two_stages(features: Values, wanted: Values, types: dict[str, Values], seed: int) -> Arrays:
    """An impurity has no type's values to aim at, so it keeps its own, and should light none of the outputs."""
    aims = np.where(
        wanted.any(axis=1, keepdims=True), wanted @ np.array([*types.values()]), np.median(features, axis=1)
    )
    weights: Arrays = {}
    for index in range(len(NAMES)):
        weights |= _train(f"ann1.{index}", features[..., index], aims[:, [index]], ANN_1, seed)
    return weights | _train("ann2", _fused(weights, features), wanted, ANN_2, seed)
