"""Matching the classes of an imported model to a project's."""

from collections.abc import Sequence

from annotations.import_export.class_mapping import parse_mapping
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project, ShapeClass
from coverslip.wording import listed
from training.methods.inference.card import Card

Matches = dict[str, ShapeClass]  # by the name of the model's class


def match_classes(card: Card, project: Project, mapping: str) -> dict[str, int]:
    """The project's class id for each of the model's class names: by the mapping, or else by the same name."""
    classes = list(project.classes.all())
    mapped = _read_mapping(mapping, card, classes)
    matched = _with_namesakes(mapped, card, classes)
    if not card.needs_target:
        _require_all_learnt(matched, mapped, card, classes)
    elif lacking := _lacking_targets(matched, card):
        advice = _advice(lacking, mapped, card, classes)
        raise CoverslipError(f"The model finds {listed(lacking, 20)}, which the project has not as a target. {advice}")
    return {name: shape_class.pk for name, shape_class in matched.items()}


def _read_mapping(mapping: str, card: Card, classes: Sequence[ShapeClass]) -> Matches:
    project_classes = {shape_class.name.casefold(): shape_class for shape_class in classes}
    model_names = {model_class.name.casefold(): model_class.name for model_class in card.classes}
    mapped = {}
    for source, target in parse_mapping(mapping).items():
        if source.casefold() not in model_names or target.casefold() not in project_classes:
            raise CoverslipError(
                f"'{source}={target}' is not FROM=TO, with one of the model's classes "
                f"({listed(model_names.values(), 20)}) and one of the project's ({listed(map(str, classes), 20)})."
            )
        mapped[model_names[source.casefold()]] = project_classes[target.casefold()]
    if len(set(mapped.values())) < len(mapped):
        raise CoverslipError("The mapping gives two of the model's classes the same class of the project.")
    return mapped


def _with_namesakes(mapped: Matches, card: Card, classes: Sequence[ShapeClass]) -> Matches:
    unmapped = {
        shape_class.name.casefold(): shape_class for shape_class in classes if shape_class not in mapped.values()
    }
    matched = dict(mapped)
    for model_class in card.classes:
        if namesake := unmapped.get(model_class.name.casefold()):
            matched.setdefault(model_class.name, namesake)
    return matched


def _require_all_learnt(matched: Matches, mapped: Matches, card: Card, classes: Sequence[ShapeClass]) -> None:
    """For a model that finds all its classes alike. What it finds of a lacking class would be missing from all sums."""
    lacking = [name for name in card.learnt if name not in matched]
    if not lacking:
        return
    taken_names = {shape_class.name.casefold() for shape_class in mapped.values()}
    if any(name.casefold() in taken_names for name in lacking):
        advice = "Add a class for that under Classes and settings, and map it too."
    else:
        advice = "Add that under Classes and settings."
    if example := _working_mapping(lacking, mapped, card, classes):
        advice += f" Or, if it is the same thing under another name, map it, as in {example}."
    raise CoverslipError(f"The model finds {listed(lacking, 20)}, for which the project has no class. {advice}")


def _lacking_targets(matched: Matches, card: Card) -> list[str]:
    return [name for name in card.targets if name not in matched or not matched[name].is_target]


def _advice(lacking: Sequence[str], mapped: Matches, card: Card, classes: Sequence[ShapeClass]) -> str:
    """The ways out. Each is enough by itself."""
    taken_names = {shape_class.name.casefold() for shape_class in mapped.values()}
    if any(name in mapped or name.casefold() in taken_names for name in lacking):
        by_name = _lacking_targets(_with_namesakes({}, card, classes), card)
        advice = "Import it without the mapping"
        if by_name:
            advice += f", once {listed(by_name, 20)} is among the targets under Classes and settings"
    else:
        advice = "Make that a target under Classes and settings"
    if example := _working_mapping(lacking, mapped, card, classes):
        return f"{advice}. Or, if it is the same thing under another name, map it, as in {example}."
    return f"{advice}. Each of the model's targets needs a target of its own in the project."


def _working_mapping(lacking: Sequence[str], mapped: Matches, card: Card, classes: Sequence[ShapeClass]) -> str:
    """The given mapping, completed with the project's unused classes that would do. Empty if there are too few."""
    used = _with_namesakes(mapped, card, classes).values()
    suitable = [shape_class for shape_class in classes if shape_class.is_target or not card.needs_target]
    free = [shape_class for shape_class in suitable if shape_class not in used]
    writable = [shape_class for shape_class in free if not {",", "="} & set(shape_class.name)]
    if len(writable) < len(lacking) or any("=" in name for name in lacking):
        return ""
    complete = mapped | dict(zip(lacking, writable, strict=False))
    return ",".join(f"{name}={shape_class.name}" for name, shape_class in complete.items())
