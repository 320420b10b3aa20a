"""A version knows classes by the names on its card. Since its training they may have been renamed or deleted."""

from collections import Counter
from collections.abc import Mapping

from django.db.models import Exists, OuterRef, Q

from coverslip.errors import CoverslipError
from coverslip.projects.models import ShapeClass
from training.predictions.models import Finding, PinnedPrediction, Prediction
from training.versions.models import ModelVersion


def current_names(version: ModelVersion) -> dict[str, str]:
    """Today's name for each name on the card. A class that the project lacks is left out."""
    names_by_id = dict(version.project.classes.values_list("id", "name"))
    return {record.name: names_by_id[record.id] for record in version.card.classes if record.id in names_by_id}


def lacking_class_name(card_name: str) -> str:
    """The name of a class that the project lacks. Another class may have taken the plain name."""
    return f"{card_name} (not in the project)"


def renamed_counts(counts: Mapping[str, int], names: Mapping[str, str]) -> dict[str, int]:
    """A prediction's counts, under the `current_names` of its version."""
    renamed = Counter[str]()
    for card_name, count in counts.items():
        renamed[names.get(card_name) or lacking_class_name(card_name)] += count
    return dict(renamed)


def refuse_if_found(shape_class: ShapeClass) -> None:
    """Deleting a class deletes its findings, so it stays while counts, calls or a study rest on any."""
    pins = PinnedPrediction.objects.filter(slide=OuterRef("slide"), version=OuterRef("version"))
    in_use = Prediction.objects.filter(Q(version__promoted=True) | Exists(pins), version__project=shape_class.project)
    findings = Finding.objects.filter(prediction__in=in_use, faint=False, shape_class=shape_class)
    number = findings.values_list("prediction__version__number", flat=True).order_by().first()
    if number is not None:
        raise CoverslipError(
            f"Version {number} has found {shape_class.name} on your slides, and those findings would be lost, so it "
            "stays. You can rename it, or have the model no longer learn it."
        )
