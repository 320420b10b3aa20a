"""Jobs that go through many files, where one bad file must not stop the rest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.files import printable
from coverslip.jobs.running import Run

logger = logging.getLogger(__name__)


class Batch:
    def __init__(self, run: Run, size: int) -> None:
        self._run, self._size, self._done, self._name = run, size, 0, ""
        self.failed: list[dict[str, str]] = []
        self.notes: list[str] = []

    @contextmanager
    def item(self, name: str) -> Iterator[None]:
        self._name = printable(name)
        self.report(0)
        try:
            yield
        except CoverslipError as error:
            self._fail(str(error))
        except OSError as error:
            self._fail(error.strerror or str(error))
        except Exception as error:
            logger.exception("A file of job %s failed", self._run.job.pk)
            self._fail(f"it could not be read ({type(error).__name__}; the worker's log has the details)")
        self._done += 1

    def report(self, fraction_of_item: float) -> None:
        self._run.report((self._done + fraction_of_item) / self._size, self._name)

    def result(self, summary: str, **figures: Any) -> dict[str, Any]:
        return {"summary": summary, "failed": self.failed, "notes": self.notes, **figures}

    def _fail(self, cause: str) -> None:
        self.failed.append({"file": self._name, "cause": printable(cause).rstrip(".")})
