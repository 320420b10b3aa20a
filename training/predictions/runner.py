"""The job that runs one version over one slide."""

from collections.abc import Iterator, Sequence
from typing import Any

from annotations.import_export.bulk_insert import chunks
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip.storage.checksums import record_checksums
from training import priorities
from training.gallery.model_objects import classify_shapes, replace_gallery_objects
from training.gallery.samples import choose_offers
from training.measurements.cell_size import measured_cell_size
from training.methods.calls.rule import CallRule
from training.methods.inference.maps import level_count
from training.methods.inference.regions import Cell
from training.methods.inference.scan import Scan
from training.methods.inference.summary import Summary
from training.methods.interface import Found
from training.predictions.calls import awaits_inspection, current_call_rule, set_call
from training.predictions.failures import inputs_stamp
from training.predictions.finding_rows import FindingRows, in_batches
from training.predictions.jobs import PredictSlideArguments
from training.predictions.models import Finding, Prediction
from training.predictions.pruning import prune_overlays
from training.predictions.scheduling import active_presences, invalidate_object_counts
from training.review.selection import choose_review_items, replace_review_items
from training.rounds.snapshots import to_slide_image
from training.versions.cards import open_scan
from training.versions.models import ModelVersion

REGIONS_IN_VIEW = 4  # after so many, the job drops from the priority IN_VIEW to OPEN_SLIDE


def run_predict_slide(run: Run, arguments: PredictSlideArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    slide = Slide.objects.filter(pk=arguments["slide"]).first()
    if slide is None:
        return {}
    _note_inputs(run, version, slide)
    finished = version.predictions.filter(slide=slide).finished().first()
    if finished:
        _update_finished(run, finished, version, slide)
    else:
        _predict(run, version, slide)
    return {}


def _note_inputs(run: Run, version: ModelVersion, slide: Slide) -> None:
    """Store the stamp of the files to be read. That comes first, in case the worker dies on them."""
    run.job.arguments["inputs"] = inputs_stamp(version, slide)
    with run.fenced():
        run.job.save(update_fields=["arguments"])


def _update_finished(run: Run, prediction: Prediction, version: ModelVersion, slide: Slide) -> None:
    """Classify the shapes that people have drawn since, and inspect the slide if its call waits for that."""
    named = classify_shapes(prediction)
    with run.fenced():
        version.predictions.filter(slide=slide).update(named=named)
    if awaits_inspection(prediction):
        _inspect_and_call_again(run, open_scan(version, slide.pk, to_slide_image(slide)), prediction)


def _predict(run: Run, version: ModelVersion, slide: Slide) -> None:
    scan = open_scan(version, slide.pk, to_slide_image(slide))
    layout = {"scale": scan.grid.scale, "levels": level_count(scan.grid), "regions": len(scan.cells)}
    with run.fenced():
        prediction, _ = Prediction.objects.get_or_create(slide=slide, version=version, defaults=layout)
    _predict_regions(run, scan, prediction)

    summary, remaining = scan.finish()
    record_checksums(scan.folder)
    _inspect(run, scan, summary, version)
    _replace_remaining(run, prediction, remaining)
    _finish(run, prediction, summary, version, slide)
    if awaits_inspection(prediction):  # its rule has changed since the inspection
        _inspect_and_call_again(run, scan, prediction)


def _finish(run: Run, prediction: Prediction, summary: Summary, version: ModelVersion, slide: Slide) -> None:
    """Store the call. The slide's newest prediction also fills the review queue and the gallery."""
    newer_predictions = slide.predictions.filter(version__number__gt=version.number)
    is_newest = not newer_predictions.exists()
    review_items = choose_review_items(prediction, summary) if is_newest else []
    offers = choose_offers(prediction) if is_newest else []
    prediction.named = classify_shapes(prediction)
    measured_cell_size(slide.project, slide)  # it is cached, so that pages with many slides need not wait for it
    with run.fenced(exclusive=True):
        set_call(prediction, summary, _latest_rule(version))
        prediction.uncertainty = summary.uncertainty
        prediction.save()
        invalidate_object_counts(slide)
        if is_newest and not newer_predictions.exists():  # another worker may have overtaken this one meanwhile
            replace_review_items(slide, review_items)
            replace_gallery_objects(prediction, offers)
            prune_overlays(slide)


def _latest_rule(version: ModelVersion) -> CallRule:
    version.refresh_from_db(fields=["card"])  # it may have been calibrated meanwhile
    return current_call_rule(version)


def _inspect(run: Run, scan: Scan, summary: Summary, version: ModelVersion) -> None:
    def report(fraction: float) -> None:
        run.report(1, "Checking for blur, ink and other flaws")

    _latest_rule(version).inspect(summary, scan.slide, scan.model.finder, report)


def _inspect_and_call_again(run: Run, scan: Scan, prediction: Prediction) -> None:
    """Check the slide for flaws and call it again. The current rule needs that check before a negative call."""
    summary, _ = scan.finish()
    _inspect(run, scan, summary, prediction.version)
    with run.fenced(exclusive=True):
        set_call(prediction, summary, _latest_rule(prediction.version))
        stored = Prediction.objects.filter(pk=prediction.pk)  # not `save`, as it may have been pruned meanwhile
        stored.update(call=prediction.call, reason=prediction.reason, grounds=prediction.grounds)


def _predict_regions(run: Run, scan: Scan, prediction: Prediction) -> None:
    """Predict and store the regions that an earlier attempt has not."""
    stored_regions = set(prediction.findings.order_by().values_list("region", flat=True).distinct())
    waiting = {cell: region for region, cell in enumerate(scan.cells) if region not in stored_regions}
    cells = _nearest_first(scan, list(waiting), prediction.slide)
    for done, (cell, objects) in enumerate(scan.regions(cells), 1):
        rows = FindingRows(prediction, objects, waiting.pop(cell))
        with run.fenced():
            rows.store()
            prediction.regions_done = max(prediction.regions_done, len(scan.cells) - len(waiting))
            prediction.save(update_fields=["regions_done"])
        run.report(prediction.regions_done / len(scan.cells))
        if done >= REGIONS_IN_VIEW and run.priority == priorities.IN_VIEW:
            run.set_priority(priorities.OPEN_SLIDE)
        if waiting:
            run.postpone_for_urgent_jobs()


def _nearest_first(scan: Scan, cells: list[Cell], slide: Slide) -> Iterator[Cell]:
    """The cells, starting with those nearest to where somebody is looking. The order follows her as she moves."""
    stack = cells[::-1]
    sorted_for = None
    while stack:
        position = active_presences().filter(slide=slide).order_by("-seen_at").values_list("x", "y").first()
        if position and position != sorted_for:
            stack.sort(key=lambda cell: -scan.distance(cell, *position))
            sorted_for = position
        yield stack.pop()


def _replace_remaining(run: Run, prediction: Prediction, remaining: Sequence[Found]) -> None:
    """Store the findings that belong to no one region, in place of any that an earlier attempt has stored."""
    earlier = list(prediction.findings.filter(region=None).order_by().values_list("pk", flat=True))
    for ids in chunks(earlier):
        with run.fenced():
            Finding.objects.filter(pk__in=ids).delete()
    for batch in in_batches(remaining):
        rows = FindingRows(prediction, batch, None)
        with run.fenced():
            rows.store()
