"""Model cards, and loading what they describe."""

import json
from dataclasses import asdict
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from django.db.models import Max

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import COLOUR_HANDLING
from coverslip.projects.models import Project, Split
from coverslip.storage.checksums import Stamps, damaged_files, record_checksums
from coverslip.storage.files import copy_folder
from coverslip.storage.seals import read_sealed_json, write_sealed_json
from training.methods.calls.evidence import FIELD_PX
from training.methods.calls.rule import GUESSED, CallRule
from training.methods.data import Dataset, SlideImage
from training.methods.inference.loader import Card, load_model, parts_of
from training.methods.inference.scan import Model, Scan
from training.methods.interface import THRESHOLD, Part, Reporter
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE, discard_damaged_scan
from training.predictions.models import prediction_folder
from training.rounds.models import Round
from training.rounds.proposal import data_for
from training.rounds.usage import used_entries
from training.versions.integrity import blaming_the_model, require_intact
from training.versions.models import ModelVersion

CARD_FORMAT = 2
SCANS_TO_TAKE_OVER = 5


def build_card(this: Round, data: Dataset) -> Card:
    method = get_method(this.method)
    libraries = ("coverslip", *method.libraries)
    first = next(part for part in method.parts if part.name in this.plans)
    entries = used_entries(this.snapshot, data, method, this.plans)
    inherited = {
        "stains": {example.image.stain for example in data_for(first, data).train} - {""},
        "learnt_from": {entry["case"] for entry in entries if entry["split"] == Split.TRAIN},
        "tuned_on": {entry["case"] for entry in entries if entry["split"] != Split.TRAIN},
        "seen_cases": {entry["case_id"] for entry in entries},
        "seen_slides": {entry["id"] for entry in entries},
        "seen_files": set(),  # hashes of the slides that an imported ancestor saw
    }
    ancestor = this.earlier.card if this.earlier else {}
    same_finder = (
        [*ancestor["finds_like"], this.earlier.number] if this.earlier and this.plans[first.name]["keeps"] else []
    )
    first_guess = CallRule(method.parts[0].starting_threshold, explanation=f"{GUESSED}.", untrained=not entries)
    return {
        "format": CARD_FORMAT,
        "method": this.method,
        "preset": this.preset,
        "seed": this.seed,
        "plans": this.plans,
        "classes": this.snapshot["classes"],
        "targets": list(data.targets),
        "answers": list(data.answers),
        "maps": list(data_for(first, data).targets),
        "finds_like": same_finder[-SCANS_TO_TAKE_OVER:],
        "mpp": next((plan["mpp"] for plan in this.plans.values() if plan["mpp"]), None),
        "colour": COLOUR_HANDLING,
        "pixel_threshold": THRESHOLD,
        "field_px": None if this.preset == "paper" else FIELD_PX,  # the published score is of all the tissue
        "call_rule": asdict(first_guess),
        "libraries": {name: metadata.version(name) for name in libraries},
        "synthetic": this.project.synthetic or ancestor.get("synthetic", False),
        "erased": ancestor.get("erased", []),
        "continues": this.earlier and this.earlier.number,
        **{name: sorted({*own, *ancestor.get(name, [])}) for name, own in inherited.items()},
    }


def next_number(project: Project) -> int:
    """Rounds and imported versions share their numbers. Call with the project locked."""
    return 1 + max(rows.aggregate(last=Max("number", default=0))["last"] for rows in (project.rounds, project.versions))


def load_version(version: ModelVersion) -> Model:
    """Imports the method's libraries, so it is for workers alone."""
    stamps = require_intact(version)
    with blaming_the_model(version):
        return _kept_model(json.dumps(version.card | {"call_rule": None}, sort_keys=True), version.folder, stamps)


@lru_cache(maxsize=2)
def _kept_model(card_json: str, folder: Path, stamps: Stamps) -> Model:
    """With other `stamps`, as after a repair, it is loaded anew."""
    return load_model(json.loads(card_json), folder)


def scan_of(version: ModelVersion, slide_id: int, image: SlideImage) -> Scan:
    """In the folder of that slide's prediction, whether or not it has a row yet."""
    numbers = [version.number, *version.card["finds_like"][::-1]]
    own, *alike = (prediction_folder(version.project_id, number, slide_id, image.mpp) for number in numbers)
    discard_damaged_scan(own)
    scan = Scan(load_version(version), image, own)
    for folder in alike:
        scan.take_over(folder)
    return scan


def keep_part(part: Part, earlier: ModelVersion, version: ModelVersion) -> None:
    """Its scores come along too, so that it is not validated again on the same cases."""
    scores = ("pictures", f"evaluations/{part.name}")
    for name in (part.name,) if damaged_files(earlier.folder, *scores) else (*scores, part.name):
        if (earlier.folder / name).exists():
            copy_folder(earlier.folder / name, version.folder / name, without=[FITTED_FILE])


def evaluate(
    version: ModelVersion, data: Dataset, key: str, report: Reporter, with_pictures: bool = True
) -> dict[str, Any]:
    """What all its parts have to show, on the validation slides that `key` stands for."""
    evaluation, pictures = asdict(Evaluation([])), version.folder / "pictures"
    for part, predictor in zip(parts_of(version.card), load_version(version).predictors, strict=True):
        own, stored = data_for(part, data), version.folder / "evaluations" / part.name / f"{key}.json"
        reports = []
        if own.validation and (kept := read_sealed_json(stored)):
            reports.append(kept)
        elif own.validation:
            reports.append(asdict(part.evaluate(predictor, own, pictures if with_pictures else None, report)))
            if with_pictures:
                write_sealed_json(stored, reports[0])
        if with_pictures:
            reports.append(asdict(part.describe(predictor, pictures)))
        for each in reports:
            for name in evaluation:
                evaluation[name] += each[name]
    if with_pictures:
        record_checksums(version.folder, "pictures", "evaluations")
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
