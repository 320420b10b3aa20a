"""A damaged file can bring a C library down, and the process with it. The next process passes that file over."""

import faulthandler
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from coverslip.errors import CoverslipError
from coverslip.imaging.links import stamp_of
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run

STDERR = 2


@contextmanager
def crash_guard(source: Source, run: Run) -> Iterator[None]:
    """Only a fault writes to the trace, so a shutdown or a power cut blames no file. `clear_abandoned` removes it."""
    stamps = [(file.name, stamp_of(file)) for file in source.files if file.is_file()]
    trace = settings.HOME / "slides" / f".{hashlib.sha256(ascii(stamps).encode()).hexdigest()}.opening"
    known = trace.with_suffix(".crashed")
    if trace.exists() and trace.stat().st_size:
        trace.replace(known)
        with run.fenced():  # that death is explained, and leaves the job its restart for the next bad file
            Job.objects.filter(pk=run.job.pk).update(crashes=0)
    if known.exists():
        raise CoverslipError("reading it crashed the program, so it is probably damaged; save or copy it anew")
    trace.parent.mkdir(exist_ok=True)
    was_enabled = faulthandler.is_enabled()
    with trace.open("w") as file:
        faulthandler.enable(file)
        try:
            yield
        finally:
            faulthandler.enable(STDERR) if was_enabled else faulthandler.disable()
            trace.unlink(missing_ok=True)
