"""The part that outlines parasites of any stage, with the pixel forest or with another method's segmenter."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from training.methods.blood_film.importances import importance_tables
from training.methods.blood_film.recipes import PixelRecipe, plan_segmenter, wrapped_plan
from training.methods.blood_film.segmenter.evaluation import summarise_fields
from training.methods.blood_film.segmenter.predictor import (
    FOREST_FILE,
    ParasitePredictor,
    SegmenterAdapter,
    load_forest_predictor,
)
from training.methods.blood_film.segmenter.restaining import restain_dataset
from training.methods.blood_film.segmenter.scoring import FieldRecord, held_out_fields
from training.methods.data import NEGATIVE, Dataset, Example, Mark
from training.methods.interface import Part, Plan, Problem, Reporter, Request
from training.methods.pixel_scores import Error
from training.methods.results import Evaluation, HeldOut, repeated
from training.methods.segmenter import Segmenter, pictures_of
from training.methods.subgroups import subgroup_metrics


class ParasiteSegmenter(Segmenter[ParasitePredictor]):
    """`wrapped` is another method's segmenter, which then takes the place of the pixel forest."""

    needs = frozenset({"outline", "reviewed"})
    starting_threshold = 1e-12  # one parasite makes a field positive
    counts_whole_field = True
    folds = None

    def __init__(self, wrapped: Part | None = None) -> None:
        self.wrapped = wrapped
        self.about_slides = wrapped.about_slides if wrapped else {}

    def replaced_by(self, other: Part) -> Part:
        return ParasiteSegmenter(other)

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        return self.wrapped is not None and self.wrapped.is_tuned_on_validation(wrapped_plan(plan))

    def has_labels(self, example: Example) -> bool:
        return example.label == NEGATIVE or any(kind in self.needs for kind, _ in example.tally)

    def view(self, data: Dataset) -> Dataset:
        """All targets become one. So do boxes of any class, which leaves the pixels in them unknown."""
        merged_name = _merged_target_name(data)
        train = [_merge_targets(example, data.targets, merged_name) for example in data.train]
        validation = [_merge_targets(example, data.targets, merged_name) for example in data.validation]
        return replace(data, targets=[merged_name], train=train, validation=validation)

    def problems(self, data: Dataset) -> list[Problem]:
        # The red cells give the scale, so a missing pixel size is no problem.
        return [problem for problem in super().problems(data) if problem.remedy != "scale"]

    def plan(self, data: Dataset, request: Request) -> Plan:
        return plan_segmenter(data, request, self.wrapped)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        if self.wrapped:
            restained = restain_dataset(data, plan.settings["cell_px"])
            self.wrapped.fit(restained, wrapped_plan(plan), folder, report)
            return
        from training.methods.blood_film.segmenter.trainer import fit_pixel_forest

        forest = fit_pixel_forest(data, PixelRecipe(**plan.settings["recipe"]), report)
        forest.save(folder / FOREST_FILE)

    def load(self, plan: Plan, folder: Path) -> ParasitePredictor:
        predictor: ParasitePredictor
        if self.wrapped:
            predictor = SegmenterAdapter(self.wrapped.load(wrapped_plan(plan), folder), plan.settings["cell_px"])
        else:
            predictor = load_forest_predictor(PixelRecipe(**plan.settings["recipe"]), folder)
        predictor.trained_in_colour = plan.settings["in_colour"]
        return predictor

    def evaluate(
        self, predictor: ParasitePredictor, data: Dataset, pictures: Path | None, report: Reporter
    ) -> Evaluation:
        records = []
        slide_ids = []
        errors: list[Error] = []
        for field in held_out_fields(data, predictor, report):
            record, field_errors = field.score(predictor)
            records.append(record)
            slide_ids.append(field.example.id)
            errors += field_errors
        fields = zip(slide_ids, records, strict=True)
        return replace(
            summarise_fields(records, data),
            mistakes=pictures_of(errors, data, predictor, pictures),
            subgroups=subgroup_metrics(data, fields, lambda chosen: summarise_fields(chosen, data).metrics),
        )

    def describe(self, predictor: ParasitePredictor, pictures: Path) -> Evaluation:
        return Evaluation([], importance_tables("pixel", [predictor.importances()]))

    def held_out(self, predictor: ParasitePredictor, fold: Dataset, report: Reporter) -> HeldOut:
        from training.methods.blood_film.segmenter.trainer import blur_variants

        records: list[FieldRecord] = []
        for field in held_out_fields(fold, predictor, report):
            record, _ = field.score(predictor)
            record["blurs"] = []
            record["by_blur"] = []
            records.append(record)
        for curve_name, blur, variant in blur_variants(predictor, fold, report):
            for record, field in zip(records, held_out_fields(fold, predictor, report), strict=True):
                record["blurs"].append((curve_name, blur))
                record["by_blur"].append(field.overlap(variant))
        return HeldOut({"fields": records, "importances": predictor.importances()})

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        records = []
        importances = []
        for fold in chain.from_iterable(repeats):
            records += fold["fields"]
            importances.append(fold["importances"])
        evaluation = summarise_fields(records, data)
        evaluation.tables.extend(importance_tables("pixel", importances))
        return repeated(evaluation, len(repeats))


def _merged_target_name(data: Dataset) -> str:
    """The provisional class, else the target with the most outlines, else all targets in one phrase."""
    if data.provisional:
        return data.provisional
    outlines = Counter[str]()
    for name in data.targets:
        outlines[name] = sum(example.outlines([name]) for example in data.train)
    if not outlines.total():
        return " or ".join(data.targets)
    return max(outlines, key=outlines.__getitem__)


def _merge_targets(example: Example, targets: Sequence[str], merged_name: str) -> Example:
    """The example with its targets, and its boxes of any class, renamed to `merged_name`."""

    def rename(name: str | None) -> str | None:
        return merged_name if name in targets else name

    def rename_mark(mark: Mark) -> Mark:
        is_classed_box = mark.kind == "box" and mark.name
        name = merged_name if is_classed_box else rename(mark.name)
        return replace(mark, name=name, tied=tuple(map(rename, mark.tied)))

    tally = Counter[tuple[str, str | None]]()
    for (kind, name), count in example.tally.items():
        if kind == "box" and name and name not in targets:
            continue  # a boxed white cell leaves a field negative
        tally[kind, rename(name)] += count
    return replace(example, tally=tally, load_marks=lambda: [rename_mark(mark) for mark in example.marks])
