"""Model cards, and loading what they describe."""

import json
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import COLOUR_HANDLING
from coverslip.projects.models import Project
from training.methods.data import Dataset
from training.methods.interface import THRESHOLD, Part, Plan
from training.methods.registry import get_method
from training.methods.scanning import Model
from training.models import ModelVersion, Round

Card = dict[str, Any]
CARD_FORMAT = 1


def describe(this: Round, data: Dataset) -> Card:
    libraries = ("coverslip", *get_method(this.method).libraries)
    return {
        "format": CARD_FORMAT,
        "method": this.method,
        "preset": this.preset,
        "seed": this.seed,
        "plans": this.plans,
        "classes": this.snapshot["classes"],
        "targets": list(data.targets),
        "stains": sorted({example.image.stain for example in data.train} - {""}),
        "mpp": next((plan["mpp"] for plan in this.plans.values() if plan["mpp"]), None),
        "colour": COLOUR_HANDLING,
        "pixel_threshold": THRESHOLD,
        "libraries": {name: metadata.version(name) for name in libraries},
        "synthetic": this.project.synthetic,
        "learnt_from": sorted({example.case for example in data.train}),
        "tuned_on": sorted({example.case for example in (*data.validation, *data.calibration)}),
    }


def parts_of(card: Card) -> list[Part]:
    return [part for part in get_method(card["method"]).parts if part.name in card["plans"]]


def load_model(card: Card, folder: Path) -> Model:
    """Imports the method's libraries, so it is for workers alone."""
    predictors = [part.load(Plan(**card["plans"][part.name]), folder / part.name) for part in parts_of(card)]
    return Model(predictors, card["targets"], card["mpp"], card["stains"])


def model_of(version: ModelVersion) -> Model:
    return _kept_model(json.dumps(version.card), version.folder)


@lru_cache(maxsize=2)
def _kept_model(card: str, folder: Path) -> Model:
    return load_model(json.loads(card), folder)


def find_version(project: Project, number: int | None = None) -> ModelVersion:
    """The version with that number, or else the promoted one."""
    found = project.versions.filter(**{"promoted": True} if number is None else {"number": number}).first()
    if found is None:
        numbers = ", ".join(str(each) for each in project.versions.order_by("number").values_list("number", flat=True))
        raise CoverslipError(
            f"There is no version {number}. Versions: {numbers}."
            if numbers
            else f"{project} has no model yet. Train one."
        )
    return found
