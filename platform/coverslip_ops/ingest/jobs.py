from typing import Any

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue

IMPORT_SLIDES = JobKind[dict[str, Any]](
    "import-slides",
    Queue.SHORT,
    "coverslip_ops.ingest.slide_import:run_import_slides",
    names_files=True,
    file_arguments=("paths", "rows", "only"),
)
IMPORT_LABELS = JobKind[dict[str, Any]](
    "import-labels",
    Queue.SHORT,
    "coverslip_ops.ingest.label_import:run_import_labels",
    names_files=True,
    file_arguments=("name", "rows"),
)
