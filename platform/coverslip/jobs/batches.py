"""Jobs that go through many files, where one bad file must not stop the rest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.jobs.runner import Run
from coverslip.outages import DATABASE_FAULTS, installation_fault
from coverslip.storage.files import storable_text

logger = logging.getLogger(__name__)


class Batch:
    """Reports the progress through `size` files, and collects their failures and notes for the job's result."""

    def __init__(self, run: Run, size: int) -> None:
        self._run = run
        self._size = size
        self._done = 0
        self._name = ""
        self.failed: list[dict[str, str]] = []
        self.notes: list[str] = []
        self.slide_id: int | None = None

    @contextmanager
    def item(self, name: str, slide_id: int | None = None) -> Iterator[None]:
        """Work on one file. Its name and the notes added meanwhile belong to `slide_id`, which may be set later."""
        self._name = storable_text(name)
        self.slide_id = slide_id
        notes_before = len(self.notes)
        self.report(0)
        try:
            yield
        except Exception as error:
            if isinstance(error, DATABASE_FAULTS) or installation_fault(error):
                raise  # the file is not at fault, and has to stay for another attempt
            cause = storable_text(self._describe_error(error)).rstrip(".")
            self.failed.append({"file": self._name, "cause": cause})
            self.slide_id = slide_id
        for text in (self._name, *self.notes[notes_before:]):
            self._run.attribute_to_slide(text, self.slide_id)
        self._done += 1

    def report(self, fraction_of_item: float) -> None:
        self._run.report((self._done + fraction_of_item) / self._size, self._name)

    def result(self, summary: str, **figures: Any) -> dict[str, Any]:
        return {"summary": summary, "failed": self.failed, "notes": self.notes, **figures}

    def _describe_error(self, error: Exception) -> str:
        if isinstance(error, CoverslipError):
            return str(error)
        if isinstance(error, OSError):
            return error.strerror or str(error)
        logger.exception("A file met an unexpected error", extra={"job": self._run.job.pk})
        return f"it met an unexpected error ({type(error).__name__}; the worker's log says where)"
