"""The published networks, ANN-1 and ANN-2, and the baseline's single network that judges each plane alone.

The weights are arrays named `NETWORK.LAYER`, whose last row is the bias.
"""

import warnings

import numpy as np

from training.methods.arrays import Arrays, Values
from training.methods.focal_stack.shape import NAMES

ANN_1_HIDDEN = (8, 8)
ANN_2_HIDDEN = (30, 30)
LAYERS = 3
MAX_STEPS = 300
WEIGHT_DECAY = 0.3


def fit_two_stages(features: Values, labels: Values, type_values: Values, seed: int) -> Arrays:
    """One ANN-1 for each feature fuses its five planes, and ANN-2 tells the type from the ten fused features.

    `labels` are one-hot, and all zero for an impurity. `type_values` has the typical features of each type.
    """
    is_target = labels.any(axis=1, keepdims=True)
    # An impurity has no type's values to aim at, so it keeps its own.
    fused_targets = np.where(is_target, labels @ type_values, np.median(features, axis=1))
    weights: Arrays = {}
    for index in range(len(NAMES)):
        weights |= _fit_mlp(f"ann1.{index}", features[..., index], fused_targets[:, [index]], ANN_1_HIDDEN, seed)
    return weights | _fit_mlp("ann2", _fuse_planes(weights, features), labels, ANN_2_HIDDEN, seed)


def run_two_stages(weights: Arrays, features: Values) -> Values:
    """The score of each type for each component, from 0 to 1."""
    return _run_mlp(weights, "ann2", _fuse_planes(weights, features)).clip(0, 1)


def fit_plane_network(features: Values, labels: Values, seed: int) -> Arrays:
    return _fit_mlp("plane", features, labels, ANN_2_HIDDEN, seed)


def run_plane_network(weights: Arrays, features: Values) -> Values:
    """The score of each type for each plane of each component, from 0 to 1."""
    return _run_mlp(weights, "plane", features).clip(0, 1)


def _fuse_planes(weights: Arrays, features: Values) -> Values:
    return np.hstack([_run_mlp(weights, f"ann1.{index}", features[..., index]) for index in range(len(NAMES))])


def _run_mlp(weights: Arrays, name: str, values: Values) -> Values:
    for index in range(LAYERS):
        if index > 0:
            values = np.tanh(values)
        layer = weights[f"{name}.{index}"]
        values = values @ layer[:-1] + layer[-1]
    return values


def _fit_mlp(name: str, inputs: Values, outputs: Values, hidden: tuple[int, int], seed: int) -> Arrays:
    """The weights of a fitted network. The standardisation of inputs and outputs is folded into them."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    input_mean, input_std = _mean_and_std(inputs)
    output_mean, output_std = _mean_and_std(outputs)
    x = (inputs - input_mean) / input_std
    y = (outputs - output_mean) / output_std
    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        solver="lbfgs",
        alpha=WEIGHT_DECAY,
        max_iter=MAX_STEPS,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the number of steps is the limit
        network.fit(x, y[:, 0] if y.shape[1] == 1 else y)
    first, second, last = network.coefs_
    first_bias, second_bias, last_bias = network.intercepts_
    layers = (
        np.vstack([first / input_std[:, None], first_bias - (input_mean / input_std) @ first]),
        np.vstack([second, second_bias]),
        np.vstack([last * output_std, last_bias * output_std + output_mean]),
    )
    return {f"{name}.{index}": np.ascontiguousarray(layer) for index, layer in enumerate(layers)}


def _mean_and_std(values: Values) -> tuple[Values, Values]:
    """For each column. A constant column gets a standard deviation of 1."""
    std = values.std(axis=0)
    return values.mean(axis=0), np.where(std > 1e-6, std, 1)
