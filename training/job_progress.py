"""What a job that runs a method tells its user: its progress, and which slide made it fail."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from coverslip.errors import CoverslipError
from coverslip.imaging.errors import UnreadableSlide
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from training.methods.interface import Reporter


def job_reporter(run: Run, title: str = "") -> Reporter:
    """A reporter that stores a method's progress on the job, and pauses for more urgent jobs.

    The `title` is shown where the method has no message of its own.
    """

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        run.run_urgent_jobs()
        run.report(fraction, message or title)

    return report


@contextmanager
def explain_unreadable_slides(project: Project) -> Iterator[None]:
    """Turn the reader's error about a file into one that says which slide it is, and what to do."""
    try:
        yield
    except UnreadableSlide as error:
        for slide in project.slides.only("project", "name", "sha256"):
            if error.path and error.path.is_relative_to(slide.folder):
                advice = "Put its file back, or run `coverslip doctor --repair`, and try again."
                raise CoverslipError(f"{slide.reference} cannot be read: {error}. {advice}") from error
        raise
