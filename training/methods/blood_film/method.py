from training.methods.blood_film.film import measured_cell_px
from training.methods.blood_film.segmenter import ParasiteSegmenter
from training.methods.blood_film.stages import StageClassifier
from training.methods.interface import CellSize, Method

METHOD = Method(
    "Random forests",
    (ParasiteSegmenter(), StageClassifier()),
    libraries=("scikit-learn", "opencv-python-headless", "torch"),
    cell_size=CellSize("red cell", measured_cell_px),
)
