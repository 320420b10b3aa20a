"""The assistant's answers for this tool."""

from annotations.shapes.geometry import to_geojson
from coverslip.imaging.coordinates import Window
from coverslip.slides.models import Slide
from training.assist.outline.features import Picture
from training.assist.outline.frames import FULL_PX
from training.assist.outline.known_outlines import known_outline
from training.assist.outline.loading import slide_picture
from training.assist.outline.outliner import ROOM_PX, Outliner
from training.assist.outline.preparing import missing_frames, preparer
from training.assist.outline.prompts import Prompt
from training.assist.outline.services import OutlineAnswer, OutlineQuestion, ViewToPrepare
from training.assist.view import View

NOTHING_FOUND = "No object was found there. Drag a box around it, or zoom in."
CUT = "The object goes on beyond this outline. Zoom out and click again, or add the rest with another click."


def prepare(question: ViewToPrepare) -> bool:
    return preparer.request(question.user_id, question.view)


def outline(question: OutlineQuestion) -> OutlineAnswer:
    view = question.view
    picture = slide_picture(Slide.objects.get(pk=view.slide_id), view.plane, view.windows)
    version, known = known_outline(view, question.prompt, question.class_id)
    with preparer.paused():
        found = Outliner(picture).outline(question.prompt, frame_in_view(picture, view, question.prompt), known)
    if found is None:
        return OutlineAnswer(None, note=NOTHING_FOUND)
    return OutlineAnswer(to_geojson(found.area), version if found.is_known else None, CUT if found.is_cut else "")


def frame_in_view(picture: Picture, view: View, prompt: Prompt) -> Window:
    """The view's frame for the first gesture: one that is encoded, or else one that is being prepared anyway."""
    bounds = prompt.first.bounds
    _, scale = picture.framing.view_parts(view.bounds, view.scale)
    encoded = picture.encoded_frame(bounds, scale, FULL_PX, ROOM_PX)
    if encoded:
        return encoded
    planned = max(missing_frames(picture, view), key=lambda frame: picture.framing.room(frame, bounds), default=None)
    if planned and picture.framing.room(planned, bounds) >= ROOM_PX:
        return planned
    return Outliner(picture).frame_for(bounds, scale)
