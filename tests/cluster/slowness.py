"""Methods that train long enough to be interrupted, and sign their files with the process that wrote them."""

import os
import time

from django.apps import apps

from coverslip.storage.files import write_json
from tests.plugins import DarknessSegmenter
from training.methods.interface import Method


class SlowSegmenter(DarknessSegmenter):
    def fit(self, data, plan, folder, report):
        write_json(folder / "begun.json", os.getpid())
        for _ in range(20):
            time.sleep(0.1)
        while os.path.exists(os.environ.get("TRAIN_WHILE_THERE_IS", "")):  # noqa: PTH110
            time.sleep(0.1)
        self.save(folder / "weights.json")

    def save(self, path):
        write_json(path, os.getpid())


class CarelessSegmenter(SlowSegmenter):
    """Writes a row and a file without asking whether it still has its job."""

    def save(self, path):
        apps.get_model("projects", "Project").objects.update(round_after=0)
        path.write_text(str(os.getpid()))


SLOWNESS = Method("Slowness", (SlowSegmenter(),))
CARELESSNESS = Method("Carelessness", (CarelessSegmenter(),))
