"""The tables of annotated area and objects for each class, of who annotated, and of how the shapes were made."""

from annotations.shapes.models import Origin, ShapeKind
from coverslip.accounts.models import User
from coverslip.wording import counted
from training.methods.results import Table
from training.model_report.annotation_counts import FULLY_ANNOTATED, AnnotationCounts, ClassCount
from training.model_report.cohort import SPLIT_TITLES, Cohort
from training.model_report.tables import Measured, Share, without_empty_columns

KIND_TITLES = {
    ShapeKind.OUTLINE: "Outlines",
    ShapeKind.BOX: "Boxes",
    ShapeKind.POINT: "Points",
    ShapeKind.LINE: "Lines",
    ShapeKind.REVIEWED: "Views",
}
AREA_NOTE = (
    "Area is that of the outlines, in the slides' own pixels, before any sampling for training. Outlines of one class "
    "that overlap count once."
)


def annotation_tables(cohort: Cohort, counts: AnnotationCounts) -> list[Table]:
    tables = [_class_table(cohort, split, counts.classes[split]) for split in cohort.splits]
    return [*tables, _people_table(cohort, counts), _origin_table(cohort, counts)]


def _class_table(cohort: Cohort, split: str, classes: dict[int | None, ClassCount]) -> Table:
    names: dict[int | None, str] = {None: "No class", FULLY_ANNOTATED: "Fully annotated views"}
    names.update(cohort.class_names.items())
    of_classes = {key: count for key, count in classes.items() if key != FULLY_ANNOTATED}
    total = _total(list(of_classes.values()))
    rows = []
    for key, count in sorted(of_classes.items(), key=lambda item: (-item[1].pixels, -item[1].shapes.total())):
        rows.append(_class_row(names[key], count, total.pixels))
    if rows:
        rows.append(_class_row("All classes", total, total.pixels))
    if FULLY_ANNOTATED in classes:
        rows.append(_class_row(names[FULLY_ANNOTATED], classes[FULLY_ANNOTATED], 0))
    header = ["Class", "Cases", *KIND_TITLES.values(), "Area (mm²)", "Pixels (millions)", "Share of area"]
    note = AREA_NOTE if total.pixels else ""
    if total.area_mm2 is None:
        note += " An area in mm² takes the pixel size of every slide that adds to it."
    title = f"Annotated area and objects: {SPLIT_TITLES[split].lower()}"
    return without_empty_columns(Table(title, note, header, rows))


def _total(counts: list[ClassCount]) -> ClassCount:
    total = ClassCount()
    for count in counts:
        total.cases |= count.cases
        total.shapes += count.shapes
        total.pixels += count.pixels
    areas = [count.area_mm2 for count in counts]
    total.area_mm2 = None if None in areas else sum(filter(None, areas))
    return total


def _class_row(name: str, count: ClassCount, all_pixels: float) -> list[object]:
    area = Measured(count.area_mm2) if count.area_mm2 else ""
    pixels = Measured(count.pixels / 1e6) if count.pixels else ""
    share = Share(count.pixels / all_pixels) if count.pixels and all_pixels else ""
    return [name, len(count.cases), *(count.shapes[kind] or "" for kind in KIND_TITLES), area, pixels, share]


def _people_table(cohort: Cohort, counts: AnnotationCounts) -> Table:
    users = sorted(User.objects.filter(pk__in=counts.people), key=str)
    names: dict[int | None, str] = {user.pk: str(user) for user in users}
    names[None] = "Imported from files"
    header = ["Who"]
    header += [f"Shapes: {SPLIT_TITLES[split].lower()}" for split in cohort.splits]
    header.append("Shapes of others changed")
    header += [f"Slide labels: {SPLIT_TITLES[split].lower()}" for split in cohort.splits]
    rows = []
    for person, name in names.items():
        shapes = [counts.shapes[person, split] for split in cohort.splits]
        labels = [counts.labels[person, split] for split in cohort.splits]
        numbers = [*shapes, counts.changed[person] if person else 0, *labels]
        if any(numbers):
            rows.append([name, *numbers])
    note = "Only approved work counts. Coverslip does not know who made the contents of an imported file."
    if counts.labelled_by_several:
        several = counted(counts.labelled_by_several, "slide")
        note += f" Of {several} with labels from several sources, {counts.labelled_alike:,} got the same from all."
    return without_empty_columns(Table("Who annotated", note, header, rows))


def _origin_table(cohort: Cohort, counts: AnnotationCounts) -> Table:
    rows = []
    for origin, title in Origin.choices:
        numbers = [counts.origins[origin, split] for split in cohort.splits]
        if any(numbers):
            rows.append([title, *numbers])
    note = "How each shape began. Accepted and rejected shapes were suggested by a model, and judged by a person."
    return Table("How the shapes were made", note, ["Origin", *map(SPLIT_TITLES.__getitem__, cohort.splits)], rows)
