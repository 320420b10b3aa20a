"""The gallery of a model that finds too much to show: a sample of its cells, or of places in its regions."""

from coverslip.slides.crops import usual_side
from coverslip.slides.models import Slide
from training.gallery.object_source import ObjectSource
from training.gallery.samples import CELLS_OF_A_TYPE, PLACES_OF_A_CLASS
from training.gallery.source import Order
from training.predictions.models import Prediction


class SampledSource(ObjectSource):
    first_order = Order.DOUBT
    picture_px: int
    """The side of a picture at the model's working scale."""

    def _picture_sides(self, slides: dict[int, Slide]) -> dict[int, float | None]:
        oldest_first = Prediction.objects.filter(slide__in=slides).order_by("version__number")
        scales = dict(oldest_first.values_list("slide", "scale"))
        return {pk: max(usual_side(slide), self.picture_px * scales.get(pk, 0)) for pk, slide in slides.items()}


class CellSource(SampledSource):
    picture_px = 64
    sample_note = (
        f"Of what the model has found, each slide shows up to {CELLS_OF_A_TYPE} of each type: the least sure, and "
        "others at random. The numbers here are therefore no counts. Each round brings a new sample."
    )


class RegionSource(SampledSource):
    noun = "place"
    picture_px = 112
    sample_note = (
        f"These are people's strokes, and up to {PLACES_OF_A_CLASS} small squares of each class on each slide. "
        "Your label is stored only for what is outlined. Each round brings a new sample."
    )
