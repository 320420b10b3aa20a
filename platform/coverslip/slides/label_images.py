"""A slide's label image. It names the patient, so it is read only for an admin, and each time is audited."""

from pathlib import Path

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.label_image import read_label_in_file
from coverslip.imaging.links import altered_file
from coverslip.imaging.reader import open_slide
from coverslip.slides.case_details import may_see_identities
from coverslip.slides.models import Slide

SUFFIXES_WITHOUT_LABEL = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".heic", ".heif", ".hif", ".webp", ".nd2", ".lif"}
    | {".jp2", ".j2k", ".jpf", ".jpx"}
)


def may_have_label_image(slide: Slide) -> bool:
    """By its format alone, so that a page need open no file."""
    return Path(slide.name).suffix.lower() not in SUFFIXES_WITHOUT_LABEL


def show_label_image(*, slide: Slide, by: User) -> bytes:
    """The picture as a JPEG without metadata."""
    if not may_see_identities(by, slide.project):
        raise CoverslipError("Label images name patients, so they are closed to you while you judge slides blind.")
    pixels = _read(slide)
    if pixels is None:
        raise CoverslipError("This slide's file has no label image.")
    jpeg = to_jpeg(pixels)
    record_event(by, "viewed label image", slide)
    return jpeg


def _read(slide: Slide) -> RGB | None:
    pixels = open_slide(slide.path).backend.read_label()
    original = slide.folder / "original" / Path(slide.name).name
    if pixels is not None or not (original.is_file() or original.is_symlink()):
        return pixels
    if altered_file(original):  # it may be another patient's by now
        raise CoverslipError("The slide's original file has changed or gone since its import in place.")
    return read_label_in_file(original)
