"""Loading the network, and the assistant's one copy of it."""

from coverslip.slides.models import Slide
from training.assist.outline.features import Picture
from training.assist.outline.sam import WEIGHTS, Sam
from training.assist.resources import Loader
from training.assist.view import open_picture
from training.methods.hardware import best_hardware
from training.methods.weights import pretrained_file


def load_network() -> Sam:
    return Sam(pretrained_file(WEIGHTS), best_hardware())


loader = Loader(load_network)


def slide_picture(slide: Slide, plane: int | None = None, windows: str = "") -> Picture:
    reader = open_picture(slide, plane, windows)
    return Picture(loader.load(), reader, (slide.path, plane, reader.display))
