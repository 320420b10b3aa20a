"""A card for versions that are made without training."""

from coverslip.projects.models import Project
from training.methods.calls.rule import CallRule
from training.methods.inference.card import CARD_FORMAT, Card
from training.rounds.snapshots import current_classes


def synthetic_card(project: Project) -> Card:
    classes = current_classes(project)
    targets = [record.name for record in classes if record.is_target]
    return Card(
        format=CARD_FORMAT, method=project.method, plans={}, classes=classes, targets=targets, maps=targets[:1],
        finds_like=[], mpp=None, call_rule=CallRule(0.5), libraries={}, synthetic=True, stains=[], learnt_from=[],
        tuned_on=[], seen_cases=[], seen_slides=[],
    )  # fmt: skip
