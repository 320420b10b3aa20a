"""The job kinds that import, export and convert annotation files."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class ConversionArguments(TypedDict):
    path: str
    format: str
    slide: str
    image: str


ImportIdArguments = TypedDict("ImportIdArguments", {"import": int})


class AnnotationImportArguments(ImportIdArguments):
    meanings: dict[str, str]
    """The class map; see `build_class_map`."""
    complete: bool
    skip_outside: bool
    skip_bad: bool


class AnnotationExportArguments(TypedDict):
    format: str
    out: str | None


CONVERT_ANNOTATIONS = JobKind[ConversionArguments](
    "convert-annotations",
    Queue.SHORT,
    "annotations.import_export.converter:run_convert_annotations",
    names_files=True,
    file_arguments=("path", "slide", "image"),
)
PREVIEW_ANNOTATIONS = JobKind[ImportIdArguments](
    "preview-annotations", Queue.SHORT, "annotations.import_export.previews:run_preview_annotations", names_files=True
)
UNDO_IMPORT = JobKind[ImportIdArguments]("undo-import", Queue.SHORT, "annotations.import_export.undo:run_undo_import")
EXPORT_ANNOTATIONS = JobKind[AnnotationExportArguments](
    "export-annotations",
    Queue.SHORT,
    "annotations.import_export.exporter:run_export_annotations",
    names_files=True,
    file_arguments=("out",),
)
IMPORT_ANNOTATIONS = JobKind[AnnotationImportArguments](
    "import-annotations", Queue.SHORT, "annotations.import_export.importer:run_import_annotations", names_files=True
)
