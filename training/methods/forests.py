"""A scikit-learn random forest that is stored as plain arrays, so that loading one can run no code."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from sklearn.tree._tree import NODE_DTYPE, Tree

from coverslip.errors import CoverslipError
from training.methods.arrays import Arrays, Features, save_arrays

LEAF = -1
ROWS_AT_ONCE = 2**14
# With `sparse`, a row goes on after the first trees only if their mean vote for the last class is above this.
FIRST_TREES = 8
HOPELESS = 0.02
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Forest:
    """`classes` are the whole numbers that it was trained on, in the order of the columns of its probabilities."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.classes = arrays["classes"]
        self.importances = arrays["importances"]
        ends = np.cumsum(arrays["sizes"]).tolist()
        if not ends or min(arrays["sizes"]) < 1 or arrays["votes"].shape != (ends[-1], len(self.classes)):
            raise ValueError("its trees do not add up")
        self._trees = [self._build_tree(slice(start, end)) for start, end in itertools.pairwise([0, *ends])]

    @classmethod
    def fit(
        cls, x: Features, y: NDArray[Any], *, trees: int, seed: int, weights: Any = None, **options: Any
    ) -> "Forest":
        from sklearn.ensemble import RandomForestClassifier  # predicting does without this slow import

        classifier = RandomForestClassifier(trees, random_state=seed, n_jobs=CORES, **options)
        return cls.of(classifier.fit(x, y, weights))

    @classmethod
    def of(cls, fitted: Any) -> "Forest":
        """From a fitted scikit-learn forest. The nodes of all trees are stored one after the other."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        arrays = {
            "left": np.concatenate([tree.children_left for tree in trees], dtype=np.int32),
            "right": np.concatenate([tree.children_right for tree in trees], dtype=np.int32),
            "feature": np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "votes": np.concatenate([tree.value[:, 0] for tree in trees]),
            "sizes": np.array([tree.node_count for tree in trees]),
            "classes": fitted.classes_.astype(np.int64),
            "importances": np.asarray(fitted.feature_importances_, float),
        }
        return cls(arrays)

    def save(self, path: Path) -> None:
        save_arrays(path, self._arrays)

    @classmethod
    def load(cls, path: Path) -> "Forest":
        try:
            return cls(load_file(path))
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise CoverslipError(f"The forest in {path.name} is damaged: {error}.") from error

    def _build_tree(self, span: slice) -> tuple[Tree, NDArray[np.float64]]:
        """The tree of these nodes, and each node's votes."""
        nodes = np.zeros(span.stop - span.start, NODE_DTYPE)
        nodes["left_child"] = self._arrays["left"][span]
        nodes["right_child"] = self._arrays["right"][span]
        nodes["feature"] = self._arrays["feature"][span]
        nodes["threshold"] = self._arrays["threshold"][span]
        feature_count = len(self.importances)
        _check_indices(nodes, feature_count)
        tree = Tree(feature_count, np.ones(1, np.intp), 1)
        unused_values = np.zeros((len(nodes), 1, 1))
        tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": unused_values})
        return tree, self._arrays["votes"][span]

    def probabilities(self, x: Features, *, sparse: bool = False) -> NDArray[np.float64]:
        """`sparse` is for a rare last class: rows in which the first few trees see none of it get only their vote."""
        rows = np.ascontiguousarray(x, np.float32)
        if rows.ndim != 2 or rows.shape[1] != len(self.importances):
            raise CoverslipError("This forest was trained on other features than it is given.")
        blocks = [rows[start : start + ROWS_AT_ONCE] for start in range(0, max(1, len(rows)), ROWS_AT_ONCE)]
        vote = self._sparse_votes if sparse else self._mean_votes
        with ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(list(pool.map(vote, blocks)))

    def _mean_votes(self, rows: Features, tree_count: int | None = None) -> NDArray[np.float64]:
        trees = self._trees[:tree_count]
        total = np.zeros((len(rows), len(self.classes)))
        for tree, votes in trees:
            total += votes.take(tree.apply(rows), axis=0)
        return total / len(trees)

    def _sparse_votes(self, rows: Features) -> NDArray[np.float64]:
        votes = self._mean_votes(rows, FIRST_TREES)
        promising = votes[:, -1] > HOPELESS
        votes[promising] = self._mean_votes(rows[promising])
        return votes


def _check_indices(nodes: NDArray[Any], feature_count: int) -> None:
    """scikit-learn follows a node's indices unchecked, and the file may come from anybody."""
    inner = np.flatnonzero(nodes["left_child"] != LEAF)
    children = np.stack([nodes["left_child"][inner], nodes["right_child"][inner]])
    features = nodes["feature"][inner]
    bad_children = (children <= inner) | (children >= len(nodes))
    bad_features = (features < 0) | (features >= feature_count)
    if bad_children.any() or bad_features.any():
        raise ValueError("a node points outside its tree")
