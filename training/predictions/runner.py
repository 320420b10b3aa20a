"""The job that runs one version over one slide."""

from collections.abc import Iterator, Sequence
from typing import Any

from annotations.shapes.geometry import to_geojson
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from training import priorities
from training.gallery.model_objects import name_shapes, replace_gallery_objects
from training.measurements.cell_size import measured_cell_size
from training.methods.calls.rule import NOT_INSPECTED, CallRule
from training.methods.inference.maps import level_count
from training.methods.inference.scan import Cell, Scan, Summary
from training.methods.interface import Found
from training.predictions.calls import call_rule_of, set_call
from training.predictions.failures import inputs_stamp
from training.predictions.jobs import PredictSlideArguments
from training.predictions.models import Finding, Prediction
from training.predictions.pruning import prune_overlays
from training.predictions.scheduling import active_presences, note_predicted
from training.review.selection import choose_spots, replace_spots
from training.rounds.snapshots import image_of
from training.versions.cards import scan_of
from training.versions.models import ModelVersion

REGIONS_IN_VIEW = 4


def run_predict_slide(run: Run, arguments: PredictSlideArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    slide = Slide.objects.filter(pk=arguments["slide"]).first()
    if slide is None:
        return {}
    run.job.arguments["inputs"] = inputs_stamp(version, slide)  # first, in case its worker dies
    with run.fenced():
        run.job.save(update_fields=["arguments"])
    if complete := version.predictions.filter(slide=slide).exclude(call="").first():
        named = name_shapes(complete)  # people may have drawn more since
        with run.fenced():
            version.predictions.filter(slide=slide).update(named=named)
        if complete.reason == NOT_INSPECTED:
            _inspect_afterwards(run, scan_of(version, slide.pk, image_of(slide)), complete)
        return {}
    scan = scan_of(version, slide.pk, image_of(slide))
    with run.fenced():
        layout = {"scale": scan.grid.scale, "levels": level_count(scan.grid), "regions": len(scan.cells)}
        prediction, _ = Prediction.objects.get_or_create(slide=slide, version=version, defaults=layout)
    _predict_regions(run, scan, prediction)

    summary, found = scan.finish()
    record_checksums(scan.folder)
    _inspect(run, scan, summary, version)
    with run.fenced():
        prediction.findings.filter(region=None).delete()
        _store(prediction, found, None)
    newer = slide.predictions.filter(version__number__gt=version.number)
    newest = not newer.exists()
    spots = choose_spots(prediction, summary) if newest else []
    prediction.named = name_shapes(prediction)
    measured_cell_size(slide.project, slide)  # it is kept, and pages that show many slides should not wait for it
    with run.fenced(exclusive=True):
        set_call(prediction, summary, _latest_rule(version))
        prediction.uncertainty = summary.uncertainty
        prediction.save()
        note_predicted(slide)
        if newest and not newer.exists():  # another worker may have overtaken this one meanwhile
            replace_spots(slide, spots)
            replace_gallery_objects(prediction)
            prune_overlays(slide)
    if prediction.reason == NOT_INSPECTED:  # its rule has changed since the inspection
        _inspect_afterwards(run, scan, prediction)
    return {}


def _latest_rule(version: ModelVersion) -> CallRule:
    version.refresh_from_db(fields=["card"])  # it may have been calibrated meanwhile
    return call_rule_of(version)


def _inspect(run: Run, scan: Scan, summary: Summary, version: ModelVersion) -> None:
    def report(fraction: float) -> None:
        run.report(1, "Checking for blur, ink and other flaws")

    _latest_rule(version).inspect(summary, scan.slide, scan.model.predictors[0], report)


def _inspect_afterwards(run: Run, scan: Scan, prediction: Prediction) -> None:
    """For a finished prediction that a new rule would call negative, were its slide known to be flawless."""
    summary, _ = scan.finish()
    _inspect(run, scan, summary, prediction.version)
    with run.fenced(exclusive=True):
        set_call(prediction, summary, _latest_rule(prediction.version))
        fields = {name: getattr(prediction, name) for name in ("call", "reason", "grounds")}
        Prediction.objects.filter(pk=prediction.pk).update(**fields)  # unless it has been pruned meanwhile


def _predict_regions(run: Run, scan: Scan, prediction: Prediction) -> None:
    stored = set(prediction.findings.order_by().values_list("region", flat=True).distinct())
    waiting = {cell: index for index, cell in enumerate(scan.cells) if index not in stored}
    for done, (cell, found) in enumerate(scan.regions(_nearest_first(scan, list(waiting), prediction.slide)), 1):
        with run.fenced():
            _store(prediction, found, waiting.pop(cell))
            prediction.regions_done = max(prediction.regions_done, len(scan.cells) - len(waiting))
            prediction.save(update_fields=["regions_done"])
        run.report(prediction.regions_done / len(scan.cells))
        if done >= REGIONS_IN_VIEW and run.priority == priorities.IN_VIEW:
            run.set_priority(priorities.OPEN)
        if waiting:
            run.give_way()


def _nearest_first(scan: Scan, cells: list[Cell], slide: Slide) -> Iterator[Cell]:
    """Follows whoever has the slide open."""
    cells, looking = cells[::-1], None
    while cells:
        now = active_presences().filter(slide=slide).order_by("-seen_at").values_list("x", "y").first()
        if now and now != looking:
            looking = now
            cells.sort(key=lambda cell: -scan.distance(cell, *now))
        yield cells.pop()


def _store(prediction: Prediction, objects: Sequence[Found], region: int | None) -> None:
    ids = prediction.version.class_ids
    findings = (
        Finding(
            prediction=prediction,
            region=region,
            shape_class_id=ids[found.name],
            score=found.score,
            faint=found.faint,
            sureness=found.sureness,
            geometry=to_geojson(found.geometry),
            **dict(zip(("x0", "y0", "x1", "y1"), found.geometry.bounds, strict=True)),
        )
        for found in objects
        if found.name in ids
    )
    Finding.objects.bulk_create(findings, batch_size=500)
