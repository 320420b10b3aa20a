"""Loading the model that a card describes."""

from pathlib import Path

from training.methods.inference.card import Card
from training.methods.inference.model import Model


def load_model(card: Card, folder: Path) -> Model:
    parts = card.parts
    predictors = [part.load(card.plans[part.name], folder / part.name) for part in parts]
    return Model(
        predictors,
        namer=predictors[-1] if parts[-1].classifies else None,
        finds=parts[0].finds,
        field_px=card.field_px,
        targets=card.targets,
        mpp=card.mpp,
        stains=card.stains,
        maps=card.maps,
        map_only=card.map_only,
        model_input=card.model_input,
    )
