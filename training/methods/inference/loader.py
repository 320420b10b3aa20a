"""Loading the model that a card describes."""

from pathlib import Path
from typing import Any

from training.methods.inference.scan import Model
from training.methods.interface import Part, Plan
from training.methods.registry import get_method

Card = dict[str, Any]
CARD_FILE = "card.json"


def parts_of(card: Card) -> list[Part]:
    return [part for part in get_method(card["method"]).parts if part.name in card["plans"]]


def load_model(card: Card, folder: Path) -> Model:
    parts = parts_of(card)
    predictors = [part.load(Plan(**card["plans"][part.name]), folder / part.name) for part in parts]
    namer = predictors[-1] if parts[-1].classifies else None
    about = {name: card[name] for name in ("targets", "mpp", "stains", "maps")}
    return Model(predictors, namer=namer, finds=parts[0].finds, field_px=card.get("field_px"), **about)
