"""What the assistant does for this tool."""

from dataclasses import dataclass
from typing import Any

from training.assist.outline.prompts import Prompt
from training.assist.service import Service
from training.assist.view import View


@dataclass(frozen=True)
class ViewToPrepare:
    user_id: int
    view: View


@dataclass(frozen=True)
class OutlineQuestion:
    """Without a `class_id`, the project's model has no part in the answer."""

    view: View
    prompt: Prompt
    class_id: int | None = None


@dataclass(frozen=True)
class OutlineAnswer:
    """`geometry` is GeoJSON. `model_version` is the number of the project's version, if that had a part in it."""

    geometry: dict[str, Any] | None
    model_version: int | None = None
    note: str = ""


PREPARE = Service("outline-prepare", "training.assist.outline.handlers:prepare", ViewToPrepare, bool)
OUTLINE = Service("outline", "training.assist.outline.handlers:outline", OutlineQuestion, OutlineAnswer)
SERVICES = (PREPARE, OUTLINE)
