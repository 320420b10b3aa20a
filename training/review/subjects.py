"""What the queue and the gallery ask about, by what a version finds."""

from enum import Enum, auto

from coverslip.imaging.coordinates import Window
from training.methods.inference.card import Card
from training.methods.inference.maps import StoredMap
from training.predictions.models import Prediction


class Subject(Enum):
    TARGETS = auto()
    """The targets alone, whatever else the model shows."""
    REGIONS = auto()
    """Every learnt class, as stretches of tissue."""
    CELLS = auto()
    """Every learnt class, as objects."""


def subject_of(card: Card) -> Subject:
    if card.trained_method.calling_part.needs_target:
        return Subject.TARGETS
    return Subject.REGIONS if card.regions else Subject.CELLS


def stored_map(prediction: Prediction, count: int) -> StoredMap:
    """The first `count` of the prediction's maps."""
    slide = prediction.slide
    return StoredMap(prediction.folder, Window.covering(slide.width, slide.height, prediction.scale), count)


def previous_prediction(prediction: Prediction, count: int) -> Prediction | None:
    """The slide's prediction before this one, if its maps exist and the first `count` are of the same classes."""
    version = prediction.version
    earlier = prediction.slide.predictions.filter(version__number__lt=version.number).exclude(score=None)
    previous = earlier.order_by("-version__number").first()
    if previous and previous.version.map_ids[:count] == version.map_ids[:count] and previous.folder.exists():
        return previous
    return None
