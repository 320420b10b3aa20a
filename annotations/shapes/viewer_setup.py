"""What every page with a slide viewer needs: its tools, its script's settings, and the steps to other slides."""

from typing import Any

from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.projects.access import is_trainee
from coverslip.projects.models import ShapeClass
from coverslip.projects.serializers import ClassSerializer
from coverslip.slides.models import Slide
from coverslip.slides.tiles import tile_layout
from coverslip.slides.window_api import shown_channels

# Name, key and tooltip.
DRAWING_TOOLS = [
    ("move", "M", "Move and edit"),
    ("polygon", "P", "Polygon: click for vertices, drag for freehand"),
    ("brush", "B", "Brush"),
    ("wand", "W", "Wand"),
    ("click", "J", "Click to outline: click an object, or drag a box around it"),
    ("eraser", "E", "Eraser"),
    ("rectangle", "R", "Rectangle"),
    ("point", "O", "Point"),
    ("reviewed", "V", "Fully annotated region: whatever is not outlined inside is background"),
    ("ruler", "L", "Ruler: drag, or click each end"),
    ("measure", "K", "Measuring region: an area to measure in, which teaches the model nothing"),
]


def viewer_settings(slide: Slide, name: str, user: User, classes: QuerySet[ShapeClass]) -> dict[str, Any]:
    """The settings of the viewer's script. `name` is what the page calls the slide."""
    return {
        "slide": {"id": slide.pk, "name": name, **tile_layout(slide)},
        "projectId": slide.project_id,
        "user": {"id": user.pk, "name": str(user), "trainee": is_trainee(user, slide.project_id)},
        "classes": ClassSerializer(classes, many=True).data,
        "channels": shown_channels(slide),
    }


def step_context(order: list[int], current: int) -> dict[str, Any]:
    """The template context for stepping through `order`: the place of `current`, and the ids on either side."""
    place = order.index(current)
    return {
        "place": place + 1,
        "total": len(order),
        "previous": order[place - 1] if place else None,
        "next": order[place + 1] if place + 1 < len(order) else None,
    }
