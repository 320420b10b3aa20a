"""Building a version's card, and loading, evaluating and finding versions."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib import metadata
from itertools import chain
from pathlib import Path

from django.conf import settings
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
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan
from training.methods.interface import Part, Reporter
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE, discard_damaged_scan
from training.predictions.models import prediction_folder
from training.rounds.models import Round
from training.rounds.proposal import dataset_for_part, used_slides
from training.versions.integrity import explain_load_failure, require_intact
from training.versions.models import ModelVersion

SCANS_TO_TAKE_OVER = 5
STORED_EVALUATIONS = "evaluations/by-id"  # those of 0.1.0 lie one folder up, and hold names


def build_card(round_: Round, data: Dataset) -> Card:
    """The card of the version that a round is about to train. Its rule for calls is only a first guess."""
    method = get_method(round_.method)
    calling_part = next(part for part in method.parts if part.name in round_.plans)
    calling_data = dataset_for_part(calling_part, data)
    entries = used_slides(round_.snapshot, data, method, round_.plans)
    card = Card(
        format=CARD_FORMAT,
        method=round_.method,
        preset=round_.preset,
        seed=round_.seed,
        plans=round_.plans,
        classes=round_.snapshot.classes,
        targets=list(data.targets),
        answers=list(data.answers),
        maps=_union(calling_data.targets, round_.plans[calling_part.name].regions),
        finds_like=[],
        mpp=next((plan.mpp for plan in round_.plans.values() if plan.mpp), None),
        colour=COLOUR_HANDLING,
        model_input=round_.snapshot.model_input,
        field_px=None if round_.preset == "paper" else FIELD_PX,  # the published score is of all the tissue
        call_rule=CallRule(method.starting_threshold, explanation=f"{GUESSED}.", untrained=not entries),
        libraries={name: metadata.version(name) for name in ("coverslip", *method.libraries)},
        synthetic=round_.project.synthetic,
        stains=sorted({example.image.stain for example in calling_data.train} - {""}),
        learnt_from=_union(entry.case for entry in entries if entry.split == Split.TRAIN),
        tuned_on=_union(entry.case for entry in entries if entry.split != Split.TRAIN),
        seen_cases=sorted({entry.case_id for entry in entries}),
        seen_slides=sorted(entry.id for entry in entries),
    )
    return _with_ancestor(card, round_.earlier) if round_.earlier else card


def _with_ancestor(card: Card, earlier: ModelVersion) -> Card:
    """The card with the cases, slides and stains that the version it continues from has seen."""
    ancestor = earlier.card
    keeps_first_part = card.plans[card.trained_method.calling_part.name].keeps
    finds_like = [*ancestor.finds_like, earlier.number] if keeps_first_part else []
    return replace(
        card,
        continues=earlier.number,
        finds_like=finds_like[-SCANS_TO_TAKE_OVER:],
        synthetic=card.synthetic or ancestor.synthetic,
        stains=sorted({*card.stains, *ancestor.stains}),
        learnt_from=_union(ancestor.learnt_from, card.learnt_from),
        tuned_on=_union(ancestor.tuned_on, card.tuned_on),
        seen_cases=sorted({*card.seen_cases, *ancestor.seen_cases}),
        seen_slides=sorted({*card.seen_slides, *ancestor.seen_slides}),
        seen_files=ancestor.seen_files,
    )


def _union(*groups: Iterable[str]) -> list[str]:
    """All of them once, in the order in which they first occur."""
    return list(dict.fromkeys(chain(*groups)))


def next_version_number(project: Project) -> int:
    """The number of the next round or imported version, which share one sequence. Call with the project locked."""
    rounds = project.rounds.aggregate(last=Max("number", default=0))
    versions = project.versions.aggregate(last=Max("number", default=0))
    return 1 + max(rounds["last"], versions["last"])


def load_version(version: ModelVersion) -> Model:
    """The version's model, checked against its hashes and cached. It imports torch, so only workers may call it."""
    stamps = require_intact(version)
    with explain_load_failure(version):
        uncalibrated = replace(version.card, call_rule=CallRule(0))  # so that calibrating does not load it anew
        card_json = json.dumps(to_json(uncalibrated), sort_keys=True)
        return _load_cached_model(card_json, version.folder, stamps)


@lru_cache(maxsize=2)
def _load_cached_model(card_json: str, folder: Path, stamps: Stamps) -> Model:
    """`stamps` is only part of the cache key, so that files that have been repaired are loaded anew."""
    return load_model(from_json(json.loads(card_json), Card), folder)


def open_scan(version: ModelVersion, slide_id: int, image: SlideImage) -> Scan:
    """The version's scan of a slide, in the folder of its prediction. It reuses earlier scans by the same part."""
    folder = prediction_folder(version.project_id, version.number, slide_id, image.mpp)
    discard_damaged_scan(folder)
    scan = Scan(load_version(version), image, folder, settings.MAX_SHAPE_VERTICES)
    for number in reversed(version.card.finds_like):
        scan.take_over(prediction_folder(version.project_id, number, slide_id, image.mpp))
    return scan


def keep_part(part: Part, earlier: ModelVersion, version: ModelVersion) -> None:
    """Copy a part from the earlier version, with its evaluations if they are intact, so that they are not repeated."""
    evaluation_folders = ["pictures", f"{STORED_EVALUATIONS}/{part.name}"]
    if damaged_files(earlier.folder, *evaluation_folders):
        evaluation_folders = []
    for name in [*evaluation_folders, part.name]:
        if (earlier.folder / name).exists():
            copy_folder(earlier.folder / name, version.folder / name, without=[FITTED_FILE])


def evaluate(
    version: ModelVersion, data: Dataset, key: str, report: Reporter, with_pictures: bool = True
) -> Evaluation:
    """Evaluate all its parts on the validation slides that `key` stands for, or read their stored evaluations.

    Without pictures, nothing is written to the version's folder.
    """
    data = data.seen_through(version.card.model_input)
    evaluation = Evaluation([])
    pictures = version.folder / "pictures"
    for part, predictor in zip(version.card.parts, load_version(version).predictors, strict=True):
        part_data = dataset_for_part(part, data)
        if part.learns_further_classes:
            part_data = replace(part_data, mapped=version.card.maps)
        path = version.folder / STORED_EVALUATIONS / part.name / f"{key}.json"
        if part_data.validation:
            document = read_sealed_json(path)
            if not document:
                part_evaluation = part.evaluate(predictor, part_data, pictures if with_pictures else None, report)
                document = to_json(part_evaluation)
                if with_pictures:
                    write_sealed_json(path, document)
            evaluation += from_json(document, Evaluation)
        if with_pictures:
            evaluation += part.describe(predictor, pictures)
    if with_pictures:
        record_checksums(version.folder, "pictures", "evaluations")
    return evaluation


def find_version(project: Project, number: int | None = None) -> ModelVersion:
    """The version with that number or, without a number, the promoted one."""
    if number is None:
        version = project.versions.filter(promoted=True).first()
        problem = "No version is promoted yet; promote one, or choose one"
    else:
        version = project.versions.filter(number=number).first()
        problem = f"There is no version {number}"
    if version is not None:
        return version
    numbers = project.versions.order_by("number").values_list("number", flat=True)
    if not numbers:
        raise CoverslipError(f"{project} has no model yet. Train one.")
    raise CoverslipError(f"{problem}. Versions: {', '.join(map(str, numbers))}.")
