"""Model cards, and loading what they describe."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib import metadata
from itertools import chain
from pathlib import Path

from django.db.models import Max

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import COLOUR_HANDLING
from coverslip.projects.models import Project, Split
from coverslip.records import from_json, to_json
from coverslip.storage.checksums import Stamps, damaged_files, record_checksums
from coverslip.storage.files import copy_folder
from coverslip.storage.seals import read_sealed_json, write_sealed_json
from training.methods.calls.evidence import FIELD_PX
from training.methods.calls.rule import GUESSED, CallRule
from training.methods.data import Dataset, SlideImage
from training.methods.inference.card import CARD_FORMAT, Card
from training.methods.inference.loader import load_model
from training.methods.inference.scan import Model, Scan
from training.methods.interface import Part, Reporter
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE, discard_damaged_scan
from training.predictions.models import prediction_folder
from training.rounds.models import Round
from training.rounds.proposal import data_for
from training.rounds.usage import used_entries
from training.versions.integrity import blaming_the_model, require_intact
from training.versions.models import ModelVersion

SCANS_TO_TAKE_OVER = 5
STORED_EVALUATIONS = "evaluations/by-id"  # those of 0.1.0 lie one folder up, and hold names


def build_card(round_: Round, data: Dataset) -> Card:
    """The card of the version that a round is about to train. Its rule for calls is only a first guess."""
    method = get_method(round_.method)
    first_part = next(part for part in method.parts if part.name in round_.plans)
    first_part_data = data_for(first_part, data)
    entries = used_entries(round_.snapshot, data, method, round_.plans)
    card = Card(
        format=CARD_FORMAT,
        method=round_.method,
        preset=round_.preset,
        seed=round_.seed,
        plans=round_.plans,
        classes=round_.snapshot.classes,
        targets=list(data.targets),
        answers=list(data.answers),
        maps=list(first_part_data.targets),
        finds_like=[],
        mpp=next((plan.mpp for plan in round_.plans.values() if plan.mpp), None),
        colour=COLOUR_HANDLING,
        field_px=None if round_.preset == "paper" else FIELD_PX,  # the published score is of all the tissue
        call_rule=CallRule(method.starting_threshold, explanation=f"{GUESSED}.", untrained=not entries),
        libraries={name: metadata.version(name) for name in ("coverslip", *method.libraries)},
        synthetic=round_.project.synthetic,
        stains=sorted({example.image.stain for example in first_part_data.train} - {""}),
        learnt_from=_union(entry.case for entry in entries if entry.split == Split.TRAIN),
        tuned_on=_union(entry.case for entry in entries if entry.split != Split.TRAIN),
        seen_cases=sorted({entry.case_id for entry in entries}),
        seen_slides=sorted(entry.id for entry in entries),
    )
    return _with_ancestor(card, round_.earlier) if round_.earlier else card


def _with_ancestor(card: Card, earlier: ModelVersion) -> Card:
    """A version that continues from another has seen all that the other saw."""
    ancestor = earlier.card
    keeps_first_part = card.plans[card.trained_method.calling_part.name].keeps
    finds_like = [*ancestor.finds_like, earlier.number] if keeps_first_part else []
    return replace(
        card,
        continues=earlier.number,
        finds_like=finds_like[-SCANS_TO_TAKE_OVER:],
        synthetic=card.synthetic or ancestor.synthetic,
        erased=ancestor.erased,
        stains=sorted({*card.stains, *ancestor.stains}),
        learnt_from=_union(ancestor.learnt_from, card.learnt_from),
        tuned_on=_union(ancestor.tuned_on, card.tuned_on),
        seen_cases=sorted({*card.seen_cases, *ancestor.seen_cases}),
        seen_slides=sorted({*card.seen_slides, *ancestor.seen_slides}),
        seen_files=ancestor.seen_files,
    )


def _union(*cases: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(chain(*cases)))


def next_number(project: Project) -> int:
    """Rounds and imported versions share their numbers. Call with the project locked."""
    return 1 + max(rows.aggregate(last=Max("number", default=0))["last"] for rows in (project.rounds, project.versions))


def load_version(version: ModelVersion) -> Model:
    """Imports the method's libraries, so it is for workers alone."""
    stamps = require_intact(version)
    with blaming_the_model(version):
        uncalibrated = replace(version.card, call_rule=CallRule(0))  # so that calibrating does not load it anew
        return _kept_model(json.dumps(to_json(uncalibrated), sort_keys=True), version.folder, stamps)


@lru_cache(maxsize=2)
def _kept_model(card_json: str, folder: Path, stamps: Stamps) -> Model:
    """With other `stamps`, as after a repair, it is loaded anew."""
    return load_model(from_json(json.loads(card_json), Card), folder)


def scan_of(version: ModelVersion, slide_id: int, image: SlideImage) -> Scan:
    """In the folder of that slide's prediction, whether or not it has a row yet."""
    numbers = [version.number, *version.card.finds_like[::-1]]
    own, *alike = (prediction_folder(version.project_id, number, slide_id, image.mpp) for number in numbers)
    discard_damaged_scan(own)
    scan = Scan(load_version(version), image, own)
    for folder in alike:
        scan.take_over(folder)
    return scan


def keep_part(part: Part, earlier: ModelVersion, version: ModelVersion) -> None:
    """Its scores come along too, so that it is not validated again on the same cases."""
    scores = ("pictures", f"{STORED_EVALUATIONS}/{part.name}")
    for name in (part.name,) if damaged_files(earlier.folder, *scores) else (*scores, part.name):
        if (earlier.folder / name).exists():
            copy_folder(earlier.folder / name, version.folder / name, without=[FITTED_FILE])


def evaluate(
    version: ModelVersion, data: Dataset, key: str, report: Reporter, with_pictures: bool = True
) -> Evaluation:
    """What all its parts have to show, on the validation slides that `key` stands for."""
    evaluation = Evaluation([])
    pictures = version.folder / "pictures"
    for part, predictor in zip(version.card.parts, load_version(version).predictors, strict=True):
        part_data = data_for(part, data)
        path = version.folder / STORED_EVALUATIONS / part.name / f"{key}.json"
        if part_data.validation:
            scores = read_sealed_json(path)
            if not scores:
                scores = to_json(part.evaluate(predictor, part_data, pictures if with_pictures else None, report))
                if with_pictures:
                    write_sealed_json(path, scores)
            evaluation += from_json(scores, Evaluation)
        if with_pictures:
            evaluation += part.describe(predictor, pictures)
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
