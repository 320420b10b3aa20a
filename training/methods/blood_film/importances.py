"""The table of a forest's most important features, which both parts report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from training.methods.results import Table

FEATURES_SHOWN = 12


def importance_tables(forest_name: str, folds: Sequence[Mapping[str, float]]) -> list[Table]:
    """One table of the importances averaged over the folds, or none if the model has no importances."""
    by_feature = defaultdict[str, list[float]](list)
    for fold in folds:
        for name, importance in fold.items():
            by_feature[name].append(importance)
    if not by_feature:
        return []
    means = {name: sum(importances) / len(folds) for name, importances in by_feature.items()}
    ranked = sorted(means, key=lambda name: -means[name])[:FEATURES_SHOWN]
    note = f"The {len(ranked)} most important of {len(means)} features, by their share in the trees' gain."
    rows = [[name, f"{means[name]:.1%}"] for name in ranked]
    return [Table(f"What the {forest_name} forest goes by", note, ["Feature", "Importance"], rows)]
