"""Saying which slide has stopped a job that reads many."""

from collections.abc import Iterator
from contextlib import contextmanager

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import UnreadableSlide
from coverslip.projects.models import Project


@contextmanager
def naming_unreadable_slides(project: Project) -> Iterator[None]:
    try:
        yield
    except UnreadableSlide as error:
        slides = project.slides.only("project", "name", "sha256")
        slide = next((slide for slide in slides if error.path and error.path.is_relative_to(slide.folder)), None)
        if slide is None:
            raise
        way_out = "Put its file back, or run `coverslip doctor --repair`, and try again."
        raise CoverslipError(f"{slide.reference} cannot be read: {error}. {way_out}") from error
