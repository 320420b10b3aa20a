from training.methods.forest.film import measured_cell_px
from training.methods.forest.segmenter import ParasiteSegmenter
from training.methods.forest.stages import StageClassifier
from training.methods.interface import CellSize, Method

METHOD = Method(
    "Random forests",
    (ParasiteSegmenter(), StageClassifier()),
    libraries=("scikit-learn", "opencv-python-headless", "torch"),
    cell_size=CellSize("red cell", measured_cell_px),
)
