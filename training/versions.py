"""Model cards, and loading what they describe."""

import json
from dataclasses import asdict
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import COLOUR_HANDLING
from coverslip.projects.models import Project
from training.methods.calls import CallRule
from training.methods.data import Dataset
from training.methods.interface import THRESHOLD, Evaluation, Part, Plan, Reporter
from training.methods.registry import get_method
from training.methods.scanning import Model
from training.models import ModelVersion, Round
from training.planning import data_for

Card = dict[str, Any]
CARD_FORMAT = 1


def describe(this: Round, data: Dataset) -> Card:
    method = get_method(this.method)
    libraries = ("coverslip", *method.libraries)
    first = next(part for part in method.parts if part.name in this.plans)
    entries = this.snapshot["slides"]
    inherited = {
        "stains": {example.image.stain for example in data_for(first, data).train} - {""},
        "learnt_from": {example.case for example in data.train},
        "tuned_on": {example.case for example in (*data.validation, *data.calibration)},
        "seen_cases": {entry["case_id"] for entry in entries},
        "seen_slides": {entry["id"] for entry in entries},
    }
    ancestor = this.earlier.card if this.earlier else {}
    return {
        "format": CARD_FORMAT,
        "method": this.method,
        "preset": this.preset,
        "seed": this.seed,
        "plans": this.plans,
        "classes": this.snapshot["classes"],
        "targets": list(data.targets),
        "mpp": next((plan["mpp"] for plan in this.plans.values() if plan["mpp"]), None),
        "colour": COLOUR_HANDLING,
        "pixel_threshold": THRESHOLD,
        "call_rule": asdict(CallRule(method.parts[0].starting_threshold, explanation="Not calibrated yet.")),
        "libraries": {name: metadata.version(name) for name in libraries},
        "synthetic": this.project.synthetic,
        "continues": this.earlier and this.earlier.number,
        **{name: sorted({*own, *ancestor.get(name, [])}) for name, own in inherited.items()},
    }


def parts_of(card: Card) -> list[Part]:
    return [part for part in get_method(card["method"]).parts if part.name in card["plans"]]


def model_of(version: ModelVersion) -> Model:
    """Imports the method's libraries, so it is for workers alone."""
    return _kept_model(json.dumps(version.card | {"call_rule": None}, sort_keys=True), version.folder)


@lru_cache(maxsize=2)
def _kept_model(card_json: str, folder: Path) -> Model:
    card = json.loads(card_json)
    predictors = [part.load(Plan(**card["plans"][part.name]), folder / part.name) for part in parts_of(card)]
    return Model(predictors, card["targets"], card["mpp"], card["stains"])


def evaluate(version: ModelVersion, data: Dataset, pictures: Path | None, report: Reporter) -> dict[str, Any]:
    """The metrics, tables and mistakes of all its parts on the validation slides."""
    evaluation = asdict(Evaluation([]))
    for part, predictor in zip(parts_of(version.card), model_of(version).predictors, strict=True):
        if (own := data_for(part, data)).validation:
            for name, items in asdict(part.evaluate(predictor, own, pictures, report)).items():
                evaluation[name] += items
    return evaluation


def find_version(project: Project, number: int | None = None) -> ModelVersion:
    """The version with that number, or else the promoted one."""
    found = project.versions.filter(**{"promoted": True} if number is None else {"number": number}).first()
    if found is not None:
        return found
    numbers = ", ".join(str(each) for each in project.versions.order_by("number").values_list("number", flat=True))
    if not numbers:
        raise CoverslipError(f"{project} has no model yet. Train one.")
    missing = (
        "No version is promoted yet; promote one, or choose one" if number is None else f"There is no version {number}"
    )
    raise CoverslipError(f"{missing}. Versions: {numbers}.")
