"""Running a version on files that need not be in the project."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings

from annotations.import_export.marked_objects import MarkedObjects
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source, find_sources
from coverslip.imaging.tiff_planes import check_answer
from coverslip.jobs.batches import Batch
from coverslip.jobs.crash_guard import crash_guard
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import discard_uploads, offer_download, output_folder
from coverslip.projects.lifecycle import expects_stacks
from coverslip.slides.importer import open_source
from coverslip.slides.manifest import Row, check_mpp, name_key, read_manifest
from coverslip.slides.numbered_planes import find_stacks, paths_by_name
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.storage.files import OutputNames, printable, replacing
from coverslip.tables.writer import write_table
from coverslip.wording import counted
from training import priorities
from training.methods.calls.rule import UNDETERMINED, call_of_case
from training.predictions.batch_output import predict_file, refuse_to_replace_annotations
from training.predictions.jobs import PREDICT_FILES
from training.versions.card_upgrade import upgrade
from training.versions.models import ModelVersion


class Given(NamedTuple):
    """A slide to predict. `get` raises for numbered planes that make no stack."""

    name: str
    case: str
    get: Callable[[], tuple[Source, Row]]


def start_batch_inference(
    *, version: ModelVersion, paths: list[str], by: User | None, out: Path | None = None, mpp: float | None = None,
    stain: str = "", masks: bool = False, cell_px: float | None = None, objects: Sequence[str] = (), mapping: str = "",
    manifest: Path | None = None, pages: str = "",
) -> Job:  # fmt: skip
    """With `objects`, annotation files or folders, the version classifies what they mark and finds nothing itself.

    A `manifest` joins numbered planes, gives pixel sizes and stains, and names the cases, which get one call each.
    `mpp` and `stain` are for files of which neither they themselves nor the manifest say it.
    """
    method = version.card.trained_method
    if objects and not method.names_objects:
        raise CoverslipError(f"{version} cannot classify given objects; it finds its own. Leave out --objects.")
    if not objects and not method.finds_objects:
        raise CoverslipError(f"{version} finds no objects; it only classifies marked ones. Give them with --objects.")
    arguments = {"version": version.pk, "paths": paths, "out": out and str(out.absolute()), "masks": masks}
    arguments |= {"mpp": None if mpp is None else check_mpp(mpp), "stain": stain.strip(), "cell_px": cell_px}
    arguments |= {"pages": check_answer(pages)}
    arguments |= {"objects": list(objects), "mapping": mapping, "rows": _rows_of(manifest) if manifest else []}
    record(by, "predicted outside files", version)
    title = f"{version} on outside files"
    return submit(
        PREDICT_FILES, project=version.project, title=title, arguments=arguments, by=by, priority=priorities.OUTSIDE
    )


def run_predict_files(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    options = run.job.arguments
    version, out = ModelVersion.objects.get(pk=options["version"]), output_folder(run.job)
    upgrade(version, run)
    sources = [each for each in find_sources(map(Path, options["paths"])) if not _is_output(each.path, out)]
    marked = MarkedObjects(map(Path, options["objects"]), options["mapping"]) if options["objects"] else None
    if marked:
        sources = marked.choose_images(sources)
    if not sources:
        raise CoverslipError("There are no slides or images to predict.")
    manifest = [Row(**row) for row in options["rows"]]
    slides, lacking = _match(sources, manifest)
    batch, names, rows = Batch(run, len(slides)), OutputNames(), []
    pixel_size_notes = SharedNotes()
    for name, _, get in slides:
        row: dict[str, Any] = {"file": printable(name), "call": UNDETERMINED}
        failures = len(batch.failed)
        with batch.item(name), tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
            stem, (source, facts) = out / names.stem_for(name), get()
            refuse_to_replace_annotations(Path(f"{stem}.geojson"))
            source = replace(source, pages=options["pages"], presume_planes=expects_stacks(version.project))
            with crash_guard(source, run):
                reader = open_source(source, Path(scratch, "pyramid.tif"), lambda _: batch.report(0))
            named = source.path.with_name(name)  # a stack has a name of its own
            pixel_size = choose_pixel_size(manifest=facts.mpp, in_file=reader.mpp, fallback=options["mpp"])
            facts = replace(facts, mpp=pixel_size.mpp, stain=facts.stain or options["stain"])
            row |= predict_file(version, named, reader, facts, marked, Path(scratch), stem, options, batch)
            row["note"] = f"{row['note']} {pixel_size.note}".strip()
            pixel_size_notes.add(row["file"], pixel_size.note)
        rows.append(row | {"note": batch.failed[-1]["cause"]} if len(batch.failed) > failures else row)
    batch.notes += pixel_size_notes.sentences()

    by_class = sorted({column for row in rows for column in row if column.startswith(("count_", "score_"))})
    header = ["file", "call", "score", "count", *by_class, "note"]
    _save_for_scripts(out / "results.csv", header, ([row.get(column) for column in header] for row in rows))
    if any(row.case for row in manifest):
        _write_cases(out / "cases.csv", zip(slides, rows, strict=True), manifest, lacking)
    run.when_done(lambda: discard_uploads(options["paths"] + options["objects"]))
    summary = f"{version} predicted {counted(len(rows) - len(batch.failed), 'file')}."
    return batch.result(summary, version=version.number, files=rows, **offer_download(run.job, "predictions"))


def _rows_of(manifest: Path) -> list[dict[str, Any]]:
    rows = read_manifest(manifest, (), ignoring=("label", "split")).values()
    if not any(row.case or row.plane is not None or row.mpp or row.stain for row in rows):
        raise CoverslipError(f"{manifest.name} names no case. It needs the column file, and case, plane, mpp or stain.")
    return [asdict(row) for row in rows]


def _match(sources: list[Source], manifest: list[Row]) -> tuple[list[Given], Counter[str]]:
    """The slides, and how many listed ones each case lacks, by its `name_key`."""
    paths, stacks = paths_by_name(sources), find_stacks(manifest)
    rows = {name_key(row.file): row for row in manifest}

    def with_row(source: Source, row: Row) -> tuple[Source, Row]:
        if row.mpp and len(paths[name_key(source.path.name)]) > 1:
            raise CoverslipError("several files have this name, so the manifest's pixel size could mean any of them")
        return source, row

    slides = [
        Given(each.name, each.case, partial(each.source_and_row, paths)) for each in stacks if each.is_among(paths)
    ]
    for source in sources:
        row = rows.get(name_key(source.name), Row())
        if row.plane is None:
            slides.append(Given(source.name, row.case, partial(with_row, source, row)))
    lacking = [stack.case for stack in stacks if not stack.is_among(paths)]
    lacking += [row.case for key, row in rows.items() if row.plane is None and key not in paths]
    return slides, Counter(name_key(case) for case in lacking)


def _write_cases(
    path: Path, results: Iterable[tuple[Given, dict[str, Any]]], manifest: list[Row], missing: Counter[str]
) -> None:
    """An unlisted file is its own case. A listed one that was not given keeps its case from being called negative."""
    spelling, files = {name_key(row.case): row.case for row in reversed(manifest) if row.case}, defaultdict(list)
    for slide, row in results:
        files[spelling.get(name_key(slide.case), row["file"])].append(row)
    lacking = Counter({case: missing[key] for key, case in spelling.items()})
    table = []
    for case, own in files.items():
        calls = [
            (row["call"], {name.removeprefix("score_"): row[name] for name in row if name.startswith("score_")})
            for row in own
        ]
        call = call_of_case(calls + [(UNDETERMINED, {})] * lacking[case])
        score = max((row["score"] for row in own if row.get("score") is not None), default=None)
        table.append([case, call, score, len(own), lacking[case]])
    _save_for_scripts(path, ["case", "call", "score", "files", "files_missing"], table)


def _save_for_scripts(path: Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    """Without the byte order mark of `save_table`, which they would take for part of the first column's name."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        write_table(file, header, rows)


def _is_output(path: Path, out: Path) -> bool:
    return path.parent == out and path.name.endswith(".mask.png")
