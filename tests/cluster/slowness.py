"""A method that trains long enough to be interrupted, and signs its file with the process that wrote it."""

import os
import time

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
        write_json(folder / "weights.json", os.getpid())


SLOWNESS = Method("Slowness", (SlowSegmenter(),))
