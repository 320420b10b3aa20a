"""What the assistant is asked for a preview, and what it answers."""

from dataclasses import dataclass, field
from typing import Any

from coverslip.imaging.coordinates import Bounds
from training.assist.service import Service
from training.assist.view import View


@dataclass(frozen=True)
class PreviewQuestion:
    """`known` is the `state` of the preview that the user has."""

    user_id: int
    view: View
    known: str = ""


@dataclass(frozen=True)
class PreviewShape:
    class_id: int
    geometry: dict[str, Any]


@dataclass(frozen=True)
class Preview:
    """`LivePreviewSerializer` explains the members."""

    state: str
    bounds: Bounds
    sequence: int
    unchanged: bool = False
    pending: bool = False
    note: str = ""
    based_on: int | None = None
    objects: bool = False
    shapes: list[PreviewShape] = field(default_factory=list)


PREVIEW = Service("preview", "training.assist.preview.previewer:preview", PreviewQuestion, Preview)
SERVICES = (PREVIEW,)
