"""A report as one HTML file that needs no other, and its figures as files of their own."""

import base64
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from coverslip.charts.svg import Figure
from coverslip.errors import CoverslipError
from coverslip.storage.files import atomic_write

FOOTER_HEIGHT = 22


def render_document(title: str, lead: str, report: SafeString) -> str:
    stylesheet = finders.find("app/style.css")
    if not stylesheet:
        raise CoverslipError("The front end is not built, so the report has no styles. Run `make setup`.")
    style = mark_safe(Path(stylesheet).read_text(encoding="utf-8"))
    return render_to_string("reports/document.html", {"title": title, "lead": lead, "style": style, "report": report})


def label_as_synthetic(figure: Figure) -> None:
    """A figure travels without its report, so it says itself that the slides are synthetic."""
    drawing = figure.drawing
    drawing.height += FOOTER_HEIGHT
    drawing.text(8, drawing.height - FOOTER_HEIGHT / 2, "Synthetic slides", tone="muted")


def svg_data_url(svg: str) -> str:
    encoded = base64.b64encode(svg.encode()).decode()
    return f"data:image/svg+xml;base64,{encoded}"


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: Path, content: bytes) -> None:
    try:
        with atomic_write(path) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise CoverslipError(f"{path} cannot be written: {error.strerror}.") from error
