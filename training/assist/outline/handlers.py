"""The assistant's answers for this tool."""

import threading

from annotations.shapes.geometry import to_geojson
from coverslip.slides.models import Slide
from training.assist.outline.features import PictureFeatures, tiles_of
from training.assist.outline.loading import loader
from training.assist.outline.outliner import find_outline, working_scale
from training.assist.outline.services import OutlineAnswer, OutlineQuestion, ViewToPrepare
from training.assist.view import View, open_picture

NOTHING_FOUND = "No object was found there. Drag a box around it, or zoom in."


def prepare(question: ViewToPrepare) -> bool:
    picture = _picture(question.view)
    tiles = tiles_of(question.view.bounds, working_scale(question.view.scale))
    missing = [tile for tile in tiles if not picture.has(tile)]
    threading.Thread(target=lambda: [picture.of_tile(tile) for tile in missing], daemon=True).start()
    return not missing


def outline(question: OutlineQuestion) -> OutlineAnswer:
    found = find_outline(_picture(question.view), question.prompt, working_scale(question.view.scale))
    return OutlineAnswer(None, note=NOTHING_FOUND) if found is None else OutlineAnswer(to_geojson(found))


def _picture(view: View) -> PictureFeatures:
    reader = open_picture(Slide.objects.select_related("project").get(pk=view.slide_id), view.plane, view.windows)
    return PictureFeatures(loader.load(), reader, reader)
