"""The blood-film method: a segmenter that finds parasites, then a classifier that names their stages."""

from training.methods.blood_film.classifier.method import StageClassifier
from training.methods.blood_film.film import measured_cell_px
from training.methods.blood_film.segmenter.method import ParasiteSegmenter
from training.methods.interface import CellSize, Method

METHOD = Method(
    "Random forests",
    (ParasiteSegmenter(), StageClassifier()),
    libraries=("scikit-learn", "opencv-python-headless", "torch"),
    cell_size=CellSize("red cell", measured_cell_px),
)
