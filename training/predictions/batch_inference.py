"""Batch inference: the job that runs a version on files that need not be in the project."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.conf import settings

from annotations.import_export.marked_objects import MarkedObjects
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.tiff_pages import parse_pages_option
from coverslip.imaging.sources import Source, find_sources
from coverslip.jobs.batches import Batch
from coverslip.jobs.crash_guard import crash_guard
from coverslip.jobs.files import discard_uploads, offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.lifecycle import expects_stacks
from coverslip.slides.importer import open_source
from coverslip.slides.manifest import ManifestRow, check_mpp
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.storage.files import OutputNames, storable_text
from coverslip.wording import counted
from training import priorities
from training.measurements.classes import classes_of_version
from training.methods.calls.rule import NOT_ASKED, UNDETERMINED
from training.methods.data import SlideImage
from training.predictions.batch_features import output_layers
from training.predictions.batch_inputs import InputSlide, match_manifest, read_manifest_rows
from training.predictions.batch_output import OpenedFile, predict_file, refuse_to_replace_annotations
from training.predictions.batch_tables import FileResult, ResultTables, write_mask_key
from training.predictions.calls import current_call_rule
from training.predictions.class_names import current_names
from training.predictions.jobs import PREDICT_FILES, PredictFilesArguments
from training.versions.card_upgrade import upgrade_card
from training.versions.models import ModelVersion


def start_batch_inference(
    *,
    version: ModelVersion,
    paths: list[str],
    by: User | None,
    out: Path | None = None,
    mpp: float | None = None,
    stain: str = "",
    masks: bool = False,
    cell_px: float | None = None,
    objects: Sequence[str] = (),
    mapping: str = "",
    manifest: Path | None = None,
    pages: str = "",
) -> Job:
    """Queue the job that predicts the files and folders at `paths`.

    With `objects`, annotation files or folders, the version classifies what they mark and finds nothing itself.
    A `manifest` joins numbered planes, gives pixel sizes and stains, and names the cases, which get one call each.
    `mpp` and `stain` apply where neither the file nor the manifest states them.
    """
    method = version.card.trained_method
    if objects and not method.names_objects:
        raise CoverslipError(f"{version} cannot classify given objects; it finds its own. Leave out --objects.")
    if not objects and not method.finds_objects:
        raise CoverslipError(f"{version} finds no objects; it only classifies marked ones. Give them with --objects.")
    arguments = PredictFilesArguments(
        version=version.pk,
        paths=paths,
        out=str(out.absolute()) if out else None,
        masks=masks,
        mpp=None if mpp is None else check_mpp(mpp),
        stain=stain.strip(),
        cell_px=cell_px,
        pages=parse_pages_option(pages),
        objects=list(objects),
        mapping=mapping,
        rows=[],
    )
    if manifest:
        arguments["rows"] = [asdict(row) for row in read_manifest_rows(manifest)]
    record_event(by, "predicted outside files", version)
    title = f"{version} on outside files"
    return submit(
        PREDICT_FILES,
        project=version.project,
        title=title,
        arguments=arguments,
        by=by,
        priority=priorities.BATCH_INFERENCE,
    )


def run_predict_files(run: Run, arguments: PredictFilesArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    out = output_folder(run.job)
    upgrade_card(version, run)
    sources = _find_images(arguments["paths"], out)
    marked = None
    if arguments["objects"]:
        marked = MarkedObjects(map(Path, arguments["objects"]), arguments["mapping"])
        sources = marked.choose_images(sources)
    if not sources:
        raise CoverslipError("There are no slides or images to predict.")
    manifest = [ManifestRow(**fields) for fields in arguments["rows"]]
    slides, missing = match_manifest(sources, manifest)

    batch = Batch(run, len(slides))
    results = _BatchPredictor(run, batch, version, arguments, marked, out).predict_all(slides)
    tables = ResultTables(results, classes_of_version(version), has_calls=current_call_rule(version).asked)
    tables.write_files(out / "results.csv")
    if any(row.case for row in manifest):
        tables.write_cases(out / "cases.csv", slides, manifest, missing)
    details: dict[str, Any] = {"version": version.number, "files": tables.rows}
    if arguments["masks"]:
        details["mask_values"] = _mask_key(version)
        write_mask_key(out / "mask-values.csv", details["mask_values"])

    run.when_done(lambda: discard_uploads(arguments["paths"] + arguments["objects"]))
    summary = f"{version} predicted {counted(len(results) - len(batch.failed), 'file')}."
    return batch.result(summary, **details, **offer_download(run.job, "predictions"))


def _mask_key(version: ModelVersion) -> list[dict[str, Any]]:
    """Which class each grey value of each kind of mask stands for."""
    names = current_names(version)
    key = []
    for layer in output_layers(version.card):
        for name, value in layer.grey_values.items():
            key.append({"mask": f"STEM{layer.ending}.mask.png", "value": value, "class": names.get(name, name)})
    return key


def _find_images(paths: list[str], out: Path) -> list[Source]:
    """The slides and images at these paths, without the masks that an earlier run wrote to the output folder."""
    images = []
    for source in find_sources(map(Path, paths)):
        is_mask = source.path.parent == out and source.path.name.endswith(".mask.png")
        if not is_mask:
            images.append(source)
    return images


class _BatchPredictor:
    """Opens and predicts one slide after another. A slide that fails gets an undetermined row with the cause."""

    def __init__(
        self,
        run: Run,
        batch: Batch,
        version: ModelVersion,
        arguments: PredictFilesArguments,
        marked: MarkedObjects | None,
        out: Path,
    ) -> None:
        self._run = run
        self._batch = batch
        self._version = version
        self._arguments = arguments
        self._marked = marked
        self._out = out
        self._output_names = OutputNames(f"{output_layers(version.card)[-1].ending}.mask.png")
        self._pixel_size_notes = SharedNotes()

    def predict_all(self, slides: list[InputSlide]) -> list[FileResult]:
        call_of_failure = UNDETERMINED if current_call_rule(self._version).asked else NOT_ASKED
        results = []
        for slide in slides:
            failures_before = len(self._batch.failed)
            with self._batch.item(slide.name), tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
                result = self._predict(slide, Path(scratch))
            if len(self._batch.failed) > failures_before:
                result = FileResult({"call": call_of_failure, "note": self._batch.failed[-1]["cause"]})
            results.append(replace(result, row={"file": storable_text(slide.name), **result.row}))
        self._batch.notes += self._pixel_size_notes.sentences()
        return results

    def _predict(self, slide: InputSlide, scratch: Path) -> FileResult:
        arguments = self._arguments
        output_stem = self._out / self._output_names.stem_for(slide.name)
        source, manifest_row = slide.resolve()
        refuse_to_replace_annotations(Path(f"{output_stem}.geojson"))
        source = replace(source, pages=arguments["pages"], presume_planes=expects_stacks(self._version.project))
        with crash_guard(source, self._run):
            reader = open_source(source, scratch / "pyramid.tif", lambda _: self._batch.report(0))

        pixel_size = choose_pixel_size(manifest=manifest_row.mpp, in_file=reader.mpp, fallback=arguments["mpp"])
        stain = manifest_row.stain or arguments["stain"]
        file = OpenedFile(
            path=source.path.with_name(slide.name),  # a stack has a name of its own
            reader=reader,
            image=SlideImage(reader.path, reader.width, reader.height, pixel_size.mpp, stain, arguments["cell_px"]),
            scratch=scratch,
            output_stem=output_stem,
        )
        result = predict_file(self._version, file, self._batch, marked=self._marked, with_mask=arguments["masks"])
        result.row["note"] = f"{result.row['note']} {pixel_size.note}".strip()
        self._pixel_size_notes.add(storable_text(slide.name), pixel_size.note)
        return result
