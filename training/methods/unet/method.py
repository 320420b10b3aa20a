"""A U-Net that outlines targets in tissue sections. It inherits its evaluation from `Segmenter`."""

from dataclasses import replace
from pathlib import Path

from training.methods.data import Dataset
from training.methods.interface import Method, Plan, Predictor, Reporter, Request
from training.methods.segmenter import Segmenter
from training.methods.unet.recipes import Recipe, make_plan


class UNet(Segmenter[Predictor]):
    learns_further_classes = True

    def plan(self, data: Dataset, request: Request) -> Plan:
        return make_plan(data, request)

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        return True

    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        from training.methods.unet.trainer import fit

        fit(replace(data, further=list(plan.regions)), Recipe.of(plan.settings), folder, report)

    def load(self, plan: Plan, folder: Path) -> Predictor:
        from training.methods.unet.predictor import UNetPredictor

        return UNetPredictor(Recipe.of(plan.settings), folder)


METHOD = Method("U-Net", (UNet(),), libraries=("torch", "timm", "segmentation-models-pytorch"), trains_network=True)
