"""Skips files that have crashed a worker before. A damaged file can bring down a C library, and the process with it."""

import faulthandler
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from coverslip.errors import CoverslipError
from coverslip.imaging.links import file_stamp
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run

STDERR = 2


@contextmanager
def crash_guard(source: Source, run: Run) -> Iterator[None]:
    """Refuse a source that has crashed a process before, and leave a trace file if it crashes this one.

    Only a fault writes to the trace, so a shutdown or a power cut blames no file.
    `delete_abandoned_uploads` removes old traces.
    """
    trace = _trace_path(source)
    crash_marker = trace.with_suffix(".crashed")
    if trace.exists() and trace.stat().st_size:
        trace.replace(crash_marker)
        with run.fenced():  # that crash is explained, so the job keeps its restart for the next bad file
            Job.objects.filter(pk=run.job.pk).update(crashes=0)
    if crash_marker.exists():
        raise CoverslipError("reading it crashed the program, so it is probably damaged; save or copy it anew")
    with _writing_faults_to(trace):
        yield


def _trace_path(source: Source) -> Path:
    stamps = [(file.name, file_stamp(file)) for file in source.files if file.is_file()]
    digest = hashlib.sha256(ascii(stamps).encode()).hexdigest()
    return settings.HOME / "slides" / f".{digest}.opening"


@contextmanager
def _writing_faults_to(trace: Path) -> Iterator[None]:
    trace.parent.mkdir(exist_ok=True)
    was_enabled = faulthandler.is_enabled()
    with trace.open("w") as file:
        faulthandler.enable(file)
        try:
            yield
        finally:
            if was_enabled:
                faulthandler.enable(STDERR)
            else:
                faulthandler.disable()
            trace.unlink(missing_ok=True)
