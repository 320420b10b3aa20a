"""A scikit-learn random forest that is stored as plain arrays, so that loading one can run no code."""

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
# Trees after which hopeless rows are dropped, and the mean vote that a row needs to go on.
FIRST_TREES, HOPELESS = 8, 0.02
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Forest:
    """`classes` are the whole numbers that it was taught, in the order of the columns of its probabilities."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.classes, self.importances = arrays, arrays["classes"], arrays["importances"]
        ends = np.cumsum(arrays["sizes"]).tolist()
        if not ends or min(arrays["sizes"]) < 1 or arrays["votes"].shape != (ends[-1], len(self.classes)):
            raise ValueError("its trees do not add up")
        self._trees = [self._tree(slice(start, end)) for start, end in zip([0, *ends], ends, strict=False)]

    @classmethod
    def fit(
        cls, x: Features, y: NDArray[Any], *, trees: int, seed: int, weights: Any = None, **options: Any
    ) -> "Forest":
        from sklearn.ensemble import RandomForestClassifier  # predicting does without this slow import

        return cls.of(RandomForestClassifier(trees, random_state=seed, n_jobs=CORES, **options).fit(x, y, weights))

    @classmethod
    def of(cls, fitted: Any) -> "Forest":
        trees = [each.tree_ for each in fitted.estimators_]
        fields = {"left": "children_left", "right": "children_right", "feature": "feature"}
        arrays = {
            name: np.concatenate([getattr(each, field) for each in trees], dtype=np.int32)
            for name, field in fields.items()
        }
        return cls(
            arrays
            | {
                "threshold": np.concatenate([each.threshold for each in trees]),
                "votes": np.concatenate([each.value[:, 0] for each in trees]),
                "sizes": np.array([each.node_count for each in trees]),
                "classes": fitted.classes_.astype(np.int64),
                "importances": np.asarray(fitted.feature_importances_, float),
            }
        )

    def save(self, path: Path) -> None:
        save_arrays(path, self._arrays)

    @classmethod
    def load(cls, path: Path) -> "Forest":
        try:
            return cls(load_file(path))
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise CoverslipError(f"The forest in {path.name} is damaged: {error}.") from error

    def _tree(self, span: slice) -> tuple[Tree, NDArray[np.float64]]:
        """scikit-learn follows these indices unchecked, and the file may come from anybody."""
        nodes = np.zeros(span.stop - span.start, NODE_DTYPE)
        for field, name in (("left_child", "left"), ("right_child", "right"), ("feature",) * 2, ("threshold",) * 2):
            nodes[field] = self._arrays[name][span]
        inner = np.flatnonzero(nodes["left_child"] != LEAF)
        children, features = (
            np.stack([nodes["left_child"][inner], nodes["right_child"][inner]]),
            nodes["feature"][inner],
        )
        if (
            (children <= inner) | (children >= len(nodes)) | (features < 0) | (features >= len(self.importances))
        ).any():
            raise ValueError("a node points outside its tree")
        tree = Tree(len(self.importances), np.ones(1, np.intp), 1)
        tree.__setstate__(
            {"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": np.zeros((len(nodes), 1, 1))}
        )
        return tree, self._arrays["votes"][span]

    def probabilities(self, x: Features, *, sparse: bool = False) -> NDArray[np.float64]:
        """`sparse` is for a rare last class: rows in which the first few trees see none of it get only their vote."""
        rows = np.ascontiguousarray(x, np.float32)
        if rows.ndim != 2 or rows.shape[1] != len(self.importances):
            raise CoverslipError("This forest was trained on other features than it is given.")
        blocks = [rows[start : start + ROWS_AT_ONCE] for start in range(0, max(1, len(rows)), ROWS_AT_ONCE)]
        with ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(list(pool.map(self._sifted if sparse else self._mean, blocks)))

    def _mean(self, rows: Features, trees: int | None = None) -> NDArray[np.float64]:
        total = np.zeros((len(rows), len(self.classes)))
        for tree, votes in self._trees[:trees]:
            total += votes.take(tree.apply(rows), axis=0)
        return total / len(self._trees[:trees])

    def _sifted(self, rows: Features) -> NDArray[np.float64]:
        votes = self._mean(rows, FIRST_TREES)
        hopeful = votes[:, -1] > HOPELESS
        votes[hopeful] = self._mean(rows[hopeful])
        return votes
