"""Running a version on files that need not be in the project."""

import itertools
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from django.conf import settings

from annotations.formats import geojson
from annotations.formats.items import Item
from annotations.geometry import to_geojson
from annotations.marked import MarkedObjects
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.files import OutputNames, printable, replacing
from coverslip.imaging.raster import write_mask
from coverslip.imaging.sources import Source, find_sources
from coverslip.imaging.tiff_planes import check_answer
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import discard_uploads, offer_download, output_folder
from coverslip.slides.importing import expects_stacks, open_source
from coverslip.slides.manifest import TITLES, check_mpp, name_key
from coverslip.tables import read_table, write_table
from coverslip.wording import counted
from training import priorities
from training.methods.calls import UNDETERMINED, CallRule, call_of_case
from training.methods.data import SlideImage
from training.methods.interface import Found
from training.methods.scanning import Model, Scan, Summary
from training.models import ModelVersion
from training.versions import model_of, parts_of

Findings = Callable[[], Iterable[Found]]


def start_outside_prediction(
    *, version: ModelVersion, paths: list[str], by: User | None, out: Path | None = None, mpp: float | None = None,
    stain: str = "", masks: bool = False, cell_px: float | None = None, objects: Sequence[str] = (), mapping: str = "",
    manifest: Path | None = None, pages: str = "",
) -> Job:  # fmt: skip
    """With `objects`, annotation files or folders, the version classifies what they mark and finds nothing itself.

    With a `manifest`, it also gives one call for each case.
    """
    parts = parts_of(version.card)
    if objects and not parts[-1].classifies:
        raise CoverslipError(f"{version} cannot classify given objects; it finds its own. Leave out --objects.")
    if not objects and not parts[0].finds:
        raise CoverslipError(f"{version} finds no objects; it only classifies marked ones. Give them with --objects.")
    arguments = {"version": version.pk, "paths": paths, "out": out and str(out.absolute()), "masks": masks}
    arguments |= {"mpp": None if mpp is None else check_mpp(mpp), "stain": stain, "cell_px": cell_px}
    arguments |= {"pages": check_answer(pages)}
    arguments |= {"objects": list(objects), "mapping": mapping, "cases": manifest and _cases_in(manifest)}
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
    marked = MarkedObjects(map(Path, options["objects"]), options["mapping"]) if options["objects"] else None
    if marked:
        sources = marked.choose_images(sources)
    if not sources:
        raise CoverslipError("There are no slides or images to predict.")
    batch, names, rows = Batch(run, len(sources)), OutputNames(), []
    for source in sources:
        row: dict[str, Any] = {"file": printable(source.path.name), "call": UNDETERMINED}
        failures = len(batch.failed)
        with batch.item(source.path.name), tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as scratch:
            stem = out / names.stem_for(source.path.name)
            row |= _predict(version, source, marked, Path(scratch), stem, options, batch)
        rows.append(row | {"note": batch.failed[-1]["cause"]} if len(batch.failed) > failures else row)

    by_class = sorted({column for row in rows for column in row if column.startswith(("count_", "score_"))})
    header = ["file", "call", "score", "count", *by_class, "note"]
    with replacing(out / "results.csv") as scratch_file, scratch_file.open("w", newline="", encoding="utf-8") as file:
        write_table(file, header, ([row.get(column) for column in header] for row in rows))
    if options["cases"]:
        _write_cases(out / "cases.csv", rows, options["cases"])
    discard_uploads(options["paths"] + options["objects"])
    summary = f"{version} predicted {counted(len(rows) - len(batch.failed), 'file')}."
    return batch.result(summary, version=version.number, files=rows, **offer_download(run.job, "predictions"))


def _cases_in(manifest: Path) -> dict[str, str]:
    rows = (cells for _, cells in read_table(manifest, keys=TITLES["file"], columns=TITLES))
    if not (cases := {name_key(PureWindowsPath(row["file"]).name): row["case"] for row in rows if row["case"]}):
        raise CoverslipError(f"{manifest.name} names no case. It needs the columns file and case.")
    return cases


def _write_cases(path: Path, rows: Sequence[dict[str, Any]], cases: dict[str, str]) -> None:
    """An unlisted file is its own case. A listed one that was not given keeps its case from being called negative."""
    spelling, files = {name_key(case): case for case in reversed(cases.values())}, defaultdict(list)
    for row in rows:
        files[spelling.get(name_key(cases.get(name_key(row["file"]), "")), row["file"])].append(row)
    given = {name_key(row["file"]) for row in rows}
    lacking = Counter(spelling[name_key(case)] for file, case in cases.items() if file not in given)
    table = []
    for case, own in files.items():
        calls = [
            (row["call"], {name.removeprefix("score_"): row[name] for name in row if name.startswith("score_")})
            for row in own
        ]
        call = call_of_case(calls + [(UNDETERMINED, {})] * lacking[case])
        score = max((row["score"] for row in own if row.get("score") is not None), default=None)
        table.append([case, call, score, len(own), lacking[case]])
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        write_table(file, ["case", "call", "score", "files", "files_missing"], table)


def _is_output(path: Path, out: Path) -> bool:
    return path.parent == out and path.name.endswith(".mask.png")


def _refuse_to_replace_annotations(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if b'"faint_spots"' not in file.read(100):
                raise CoverslipError(f"{path.name} is there already and is no prediction. Choose another output folder")


def _scan(model: Model, slide: SlideImage, scratch: Path, batch: Batch) -> tuple[Summary, Findings, list[Found]]:
    """The summary, the findings and the faint spots."""
    scan = Scan(model, slide, scratch)
    for done, _ in enumerate(scan.regions(scan.cells), 1):
        batch.report(done / len(scan.cells))
    summary, rest = scan.finish()

    def findings() -> Iterator[Found]:
        inside_regions = itertools.chain.from_iterable(map(scan.region, scan.cells))
        return (found for found in itertools.chain(inside_regions, rest) if not found.faint)

    return summary, findings, [found for found in rest if found.faint]


def _classify(model: Model, slide: SlideImage, items: Sequence[Item]) -> tuple[Summary, Findings, list[Found]]:
    """The score is the sureness of the surest target: the area of a box or point says nothing about the slide."""
    if objection := model.mismatch(slide):
        return Summary(objection=objection), list, []
    named = model.name(slide, [Found("", item.geometry, 1.0) for item in items])
    objects = [replace(each, score=1.0 if each.sureness is None else each.sureness, faint=False) for each in named]
    summary = Summary()
    summary.add(objects, model.targets)
    summary.score = summary.strongest
    return summary, lambda: objects, []


def _predict(
    version: ModelVersion, source: Source, marked: MarkedObjects | None, scratch: Path, stem: Path,
    options: dict[str, Any], batch: Batch,
) -> dict[str, Any]:  # fmt: skip
    _refuse_to_replace_annotations(Path(f"{stem}.geojson"))
    source = replace(source, pages=options["pages"], presume_planes=expects_stacks(version.project))
    reader, model = open_source(source, scratch / "pyramid.tif", lambda _: batch.report(0)), model_of(version)
    mpp = options["mpp"] or reader.mpp
    slide = SlideImage(reader.path, reader.width, reader.height, mpp, options["stain"], options["cell_px"])
    if model.mpp and not slide.mpp:
        raise CoverslipError("its pixel size is unknown, and the model needs one. Give it as mpp, in micrometres")
    batch.notes += [f"{source.name}: {note}" for note in (reader.note, reader.caveat) if note]
    rule = CallRule(**version.card["call_rule"])
    given: Sequence[Item] = ()
    if marked:
        given = marked.on(source.path, reader, batch.notes)
        summary, findings, faint = _classify(model, slide, given)
        rule = replace(rule, threshold=math.ulp(0), familiar=[])  # positive as soon as one of them is a target
    else:
        summary, findings, faint = _scan(model, slide, scratch, batch)

    x, y = reader.bounds[:2]  # QuPath counts from the corner of the scanned area

    def item(found: Found, marked_as: Item | None = None) -> Item:
        blank = marked_as or Item("point" if found.geometry.geom_type == "Point" else "outline", "", found.geometry)
        return replace(blank, name=found.name, colour="", score=found.score).shifted(-x, -y)

    spots = [{"score": found.score, "geometry": to_geojson(item(found).geometry)} for found in faint]
    items = map(item, findings(), given or itertools.repeat(None))
    geojson.write(Path(f"{stem}.geojson"), items, object_type="detection", faint_spots=spots)
    if options["masks"]:
        values = {name: 255 - index for index, name in enumerate(model.targets)}
        painted = (
            (found.geometry, values[found.name]) for found in findings() if found.name in values and found.geometry.area
        )
        write_mask(Path(f"{stem}.mask.png"), slide.width, slide.height, painted)

    call, reason = rule.call(summary)
    row = {"call": call, "score": summary.score, "count": summary.count, "note": reason}
    if summary.class_scores:
        return row | {f"score_{name}": score for name, score in summary.class_scores.items()}
    return row | {f"count_{name}": summary.counts[name] for name in (*model.targets, *summary.counts)}
