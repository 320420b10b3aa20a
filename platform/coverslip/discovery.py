"""Finds the models, URLs, job kinds and templates of every feature, so that no list of them is kept by hand."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

PACKAGES = ("coverslip", "annotations", "training", "studies", "coverslip_ops", "coverslip_site")


def feature_modules(name: str, packages: Sequence[str] = PACKAGES) -> list[str]:
    """The dotted path of each feature's module of this name, such as `training.rounds.urls` for `urls`."""
    modules = []
    for package in packages:
        for path in _in_features(package, f"{name}.py"):
            modules.append(f"{package}.{path.parent.name}.{name}")
    return modules


def template_folders() -> list[Path]:
    folders = []
    for package in PACKAGES:
        folders += _in_features(package, "templates")
    return folders


def _in_features(package: str, name: str) -> list[Path]:
    return sorted(Path(str(files(package))).glob(f"*/{name}"))
