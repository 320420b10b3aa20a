"""Running a version on files that need not be in the project."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings

from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.files import OutputNames, printable, replacing
from coverslip.imaging.raster import write_mask
from coverslip.imaging.sources import Source, count_planes, find_sources
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import discard_uploads, offer_download, output_folder
from coverslip.slides.importing import open_source
from coverslip.slides.manifest import check_mpp
from coverslip.tables import write_table
from coverslip.wording import counted
from training import priorities
from training.methods.calls import UNDETERMINED, CallRule
from training.methods.data import SlideImage
from training.methods.interface import Found
from training.methods.scanning import Scan
from training.models import ModelVersion
from training.versions import model_of


def start_outside_prediction(
    *, version: ModelVersion, paths: list[str], by: User | None, out: Path | None = None, mpp: float | None = None,
    stain: str = "", masks: bool = False,
) -> Job:  # fmt: skip
    arguments = {"version": version.pk, "paths": paths, "out": out and str(out.absolute()), "masks": masks}
    arguments |= {"mpp": None if mpp is None else check_mpp(mpp), "stain": stain}
    record(by, "predicted outside files", version)
    title = f"{version} on outside files"
    return submit(
        outside_job, project=version.project, title=title, arguments=arguments, by=by, priority=priorities.OUTSIDE
    )


@job_kind("predict-files", Queue.PREDICT)
def outside_job(run: Run) -> dict[str, Any]:
    options = run.job.arguments
    version, out = ModelVersion.objects.get(pk=options["version"]), output_folder(run.job)
    sources = [each for each in find_sources(map(Path, options["paths"])) if not _is_output(each.path, out)]
    if not sources:
        raise CoverslipError("There are no slides or images to predict.")
    batch, names, rows = Batch(run, len(sources)), OutputNames(), []
    for source in sources:
        row: dict[str, Any] = {"file": printable(source.path.name), "call": UNDETERMINED}
        failures = len(batch.failed)
        with batch.item(source.path.name), tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as scratch:
            row |= _predict(version, source, Path(scratch), out / names.stem_for(source.path.name), options, batch)
        rows.append(row | {"note": batch.failed[-1]["cause"]} if len(batch.failed) > failures else row)

    by_class = sorted({column for row in rows for column in row if column.startswith(("count_", "score_"))})
    header = ["file", "call", "score", "count", *by_class, "note"]
    with replacing(out / "results.csv") as scratch_file, scratch_file.open("w", newline="", encoding="utf-8") as file:
        write_table(file, header, ([row.get(column) for column in header] for row in rows))
    discard_uploads(options["paths"])
    summary = f"{version} predicted {counted(len(rows) - len(batch.failed), 'file')}."
    return batch.result(summary, version=version.number, files=rows, **offer_download(run.job, "predictions"))


def _is_output(path: Path, out: Path) -> bool:
    return path.parent == out and path.name.endswith(".mask.png")


def _refuse_to_replace_annotations(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if b'"faint_spots"' not in file.read(100):
                raise CoverslipError(f"{path.name} is there already and is no prediction. Choose another output folder")


def _predict(
    version: ModelVersion, source: Source, scratch: Path, stem: Path, options: dict[str, Any], batch: Batch
) -> dict[str, Any]:
    _refuse_to_replace_annotations(Path(f"{stem}.geojson"))
    reader, model = open_source(source, scratch / "pyramid.tif"), model_of(version)
    slide = SlideImage(reader.path, reader.width, reader.height, options["mpp"] or reader.mpp, options["stain"])
    if model.mpp and not slide.mpp:
        raise CoverslipError("its pixel size is unknown, and the model needs one. Give it as mpp, in micrometres")
    if (planes := count_planes(source.path)) > 1:
        batch.notes.append(f"{source.path.name}: only the first of its {planes} planes was read.")
    scan = Scan(model, slide, scratch)
    for done, _ in enumerate(scan.regions(scan.cells), 1):
        batch.report(done / len(scan.cells))
    summary, rest = scan.finish()

    def findings() -> Iterator[Found]:
        inside_regions = itertools.chain.from_iterable(map(scan.region, scan.cells))
        return (found for found in itertools.chain(inside_regions, rest) if not found.faint)

    x, y = reader.bounds[:2]  # QuPath counts from the corner of the scanned area

    def item(found: Found) -> Item:
        return Item("outline", found.name, found.geometry, score=found.score).shifted(-x, -y)

    spots = [{"score": found.score, "geometry": to_geojson(item(found).geometry)} for found in rest if found.faint]
    geojson.write(Path(f"{stem}.geojson"), map(item, findings()), object_type="detection", faint_spots=spots)
    if options["masks"]:
        values = {name: 255 - index for index, name in enumerate(model.targets)}
        painted = (
            (found.geometry, values[found.name]) for found in findings() if found.name in values and found.geometry.area
        )
        write_mask(Path(f"{stem}.mask.png"), slide.width, slide.height, painted)

    call, reason = CallRule(**version.card["call_rule"]).call(summary)
    row = {"call": call, "score": summary.score, "count": summary.count, "note": reason}
    if summary.class_scores:
        return row | {f"score_{name}": score for name, score in summary.class_scores.items()}
    return row | {f"count_{name}": summary.counts[name] for name in (*model.targets, *summary.counts)}
