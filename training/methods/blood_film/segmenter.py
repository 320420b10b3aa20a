"""The part that finds parasites of any stage: by the pixel forest, or by another method's segmenter in its place."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coverslip.wording import counted, duration
from training.methods.blood_film import segmenter_adapter
from training.methods.blood_film.evaluation import finder_report, importance_tables
from training.methods.blood_film.film import mostly_in_colour, usual_cell_px
from training.methods.blood_film.predictor import Finder
from training.methods.blood_film.recipes import PIXEL_RECIPES, PixelRecipe
from training.methods.blood_film.scoring import fields_of
from training.methods.data import NEGATIVE, Dataset, Example, Mark
from training.methods.interface import Part, Plan, Problem, Reporter, Request
from training.methods.results import Evaluation, HeldOut, repeated
from training.methods.segmenter import Error, Segmenter, pictures_of

# On two cores: to prepare a field, and to grow the trees for each field up to a dozen.
SECONDS = {"quick": (0.4, 0.15), "standard": (0.9, 1.2), "paper": (1.0, 4.0)}


class ParasiteSegmenter(Segmenter[Finder]):
    needs = frozenset({"outline", "reviewed"})
    starting_threshold = 1e-12  # one parasite makes a field positive
    folds = None

    def __init__(self, guest: Part | None = None) -> None:
        self.guest, self.about_slides = guest, guest.about_slides if guest else {}

    def replaced_by(self, other: Part) -> Part:
        return ParasiteSegmenter(other)

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        return self.guest is not None and self.guest.is_tuned_on_validation(Plan(**plan.settings["guest"]))

    def has_labels(self, example: Example) -> bool:
        return example.label == NEGATIVE or any(kind in self.needs for kind, _ in example.tally)

    def view(self, data: Dataset) -> Dataset:
        """All targets become one. So do boxes of any class, which leaves the pixels in them unknown."""
        outlined = Counter({name: sum(each.outlines([name]) for each in data.train) for name in data.targets})
        pooled = data.provisional or (outlined.most_common(1)[0][0] if outlined.total() else " or ".join(data.targets))

        def name_of(kind: str, name: str | None) -> str | None:
            return pooled if name in data.targets or (name and kind == "box") else name

        def mark_of(mark: Mark) -> Mark:
            return replace(
                mark, name=name_of(mark.kind, mark.name), tied=tuple(name_of("", each) for each in mark.tied)
            )

        def example_of(example: Example) -> Example:
            tally = Counter[tuple[str, str | None]]()
            for (kind, name), count in example.tally.items():
                if kind != "box" or name in data.targets or not name:  # a boxed white cell leaves a field negative
                    tally[kind, name_of(kind, name)] += count
            return replace(example, tally=tally, load_marks=lambda: [mark_of(each) for each in example.marks])

        splits: dict[str, Any] = {side: list(map(example_of, getattr(data, side))) for side in ("train", "validation")}
        return replace(data, targets=[pooled], **splits)

    def problems(self, data: Dataset) -> list[Problem]:
        return [each for each in super().problems(data) if each.remedy != "scale"]  # red cells give the scale

    def plan(self, data: Dataset, request: Request) -> Plan:
        taught, before = _fingerprint(data), request.earlier.settings if request.earlier else {}
        if request.preset == "quick" and request.earlier and before["taught"] == taught:
            summary = "The segmenter stays as it is, because none of its outlines has changed."
            return replace(request.earlier, summary=summary, seconds=0, keeps=True, continues=False)
        images = [each.image for each in data.train]
        cell_px, in_colour = usual_cell_px(images, before.get("cell_px")), mostly_in_colour(images)
        settings = {"taught": taught, "cell_px": cell_px, "in_colour": in_colour}
        scale, caveats = f"on red cells {cell_px:.0f} pixels wide", caveats_of(data, in_colour)
        if self.guest:
            earlier = Plan(**before["guest"]) if before else None
            plan = self.guest.plan(segmenter_adapter.restained(data, cell_px), replace(request, earlier=earlier))
            summary = f"Another method's segmenter, {scale} and brought to one stain: about {duration(plan.seconds)}."
            return Plan(
                summary, plan.seconds, None, settings | {"guest": asdict(plan)}, plan.continues, caveats=caveats
            )
        recipe = replace(PIXEL_RECIPES[request.preset], cell_px=cell_px, seed=request.seed)
        fields, (preparing, growing) = min(len(images), recipe.windows), SECONDS[request.preset]
        seconds = fields * preparing + (fields if recipe.published else min(fields, 12)) * growing
        sees = "the paper's six colour features" if recipe.published else "features relative to the field's own stain"
        summary = f"A pixel forest of {counted(recipe.trees, 'tree')} with {sees}, {scale}: about {duration(seconds)}."
        return Plan(summary, seconds, None, settings | {"recipe": asdict(recipe)}, caveats=caveats)

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        if self.guest:
            restained = segmenter_adapter.restained(data, plan.settings["cell_px"])
            self.guest.fit(restained, Plan(**plan.settings["guest"]), folder, report)
        else:
            from training.methods.blood_film import pixels

            pixels.fit(data, PixelRecipe(**plan.settings["recipe"]), report).save(folder / pixels.FOREST_FILE)

    def load(self, plan: Plan, folder: Path) -> Finder:
        finder: Finder
        if self.guest:
            finder = segmenter_adapter.SegmenterAdapter(
                self.guest.load(Plan(**plan.settings["guest"]), folder), plan.settings["cell_px"]
            )
        else:
            from training.methods.blood_film import pixels

            finder = pixels.load(PixelRecipe(**plan.settings["recipe"]), folder)
        finder.in_colour = plan.settings["in_colour"]
        return finder

    def evaluate(self, predictor: Finder, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        records, errors = list[dict[str, Any]](), list[Error]()
        for field in fields_of(data, predictor, report):
            records.append(field.record(predictor))
            errors += field.errors
        return replace(finder_report(records), mistakes=pictures_of(errors, data, predictor, pictures))

    def describe(self, predictor: Finder, pictures: Path) -> Evaluation:
        return Evaluation([], importance_tables("pixel", [predictor.importances()]))

    def held_out(self, predictor: Finder, fold: Dataset, report: Reporter) -> HeldOut:
        records: list[dict[str, Any]] = [
            field.record(predictor) | {"blurs": [], "by_blur": []} for field in fields_of(fold, predictor, report)
        ]
        for name, blur, variant in predictor.variants(fold, report):
            for record, field in zip(records, fields_of(fold, predictor, report), strict=True):
                record["blurs"].append([name, blur])
                record["by_blur"].append(field.overlap(variant))
        return HeldOut({"fields": records, "importances": predictor.importances()})

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        folds = [fold for each in repeats for fold in each]
        evaluation = finder_report([field for fold in folds for field in fold["fields"]])
        evaluation.tables.extend(importance_tables("pixel", [fold["importances"] for fold in folds]))
        return repeated(evaluation, len(repeats))


def caveats_of(data: Dataset, in_colour: bool) -> list[str]:
    alone = "Its labels come from one patient only, so nobody can say how it does on another patient's film."
    grey = "The fields are grey. Colour is most of what tells a parasite from a red cell, so expect much less."
    return [alone] * (len({each.case for each in data.train}) == 1) + [grey] * (not in_colour)


def _fingerprint(data: Dataset) -> str:
    """Of all that would change the segmenter. Giving a finding a class only confirms that it was one."""
    digest = hashlib.sha256()
    for example in sorted(data.train, key=lambda each: each.id):
        own = [
            each
            for each in example.marks
            if each.kind in ("outline", "reviewed") and not (each.from_model and each.name)
        ]
        if own or example.label == NEGATIVE:
            marks = sorted((each.kind, each.name in data.targets, each.geometry.wkb) for each in own)
            digest.update(repr((example.id, example.label == NEGATIVE, example.image.cell_px, marks)).encode())
    return digest.hexdigest()
