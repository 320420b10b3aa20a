"""Copies the newest project's slides, and all rows that belong to them, inside the database."""

from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import F, Field, Max, Min, Model, QuerySet, TextField, UUIDField, Value
from django.db.models.functions import Cast, Concat, Left, Replace, StrIndex, Substr

from annotations.labels.models import Label
from annotations.shapes.models import Revision, Shape
from coverslip.audit.models import Event
from coverslip.jobs.models import Job
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Slide
from tests.support.large.seed import MARK
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.measurements.models import SlideObjectCounts
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.models import Finding, Prediction
from training.review.models import ReviewItem

ON_SLIDES = (Shape, Revision, Label, Prediction, ReviewItem, GalleryObject, SlideObjectCounts, GalleryIndexRow)
MARKED = ("name", "key", "sha256", "merge_key", "named")


def multiply(project: Project, copies: int) -> None:
    """Afterwards the project has `copies` times its rows. Each copy's ids follow those of the copy before it."""
    originals: dict[type[Model], QuerySet[Any]] = {}
    id_spans: dict[Any, int] = {}
    for model, rows in _rows_of(project).items():
        column = "slide" if model is Shape else "pk"
        bounds = rows.aggregate(low=Min(column, default=0), high=Max(column, default=0))
        in_bounds = {f"{column}__gte": bounds["low"], f"{column}__lte": bounds["high"]}
        originals[model] = model._base_manager.filter(**in_bounds).order_by()
        id_spans[model] = bounds["high"] - bounds["low"] + 1
    with transaction.atomic(), connection.cursor() as cursor:
        for copy in range(1, copies):
            for rows in originals.values():
                statement, parameters = _insert_statement(rows, copy, id_spans)
                cursor.execute(statement, parameters)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(originals)):
            cursor.execute(statement)
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")


def _rows_of(project: Project) -> dict[type[Model], QuerySet[Any]]:
    slides = project.slides.values("pk")
    rows: dict[type[Model], QuerySet[Any]] = {Case: project.cases.all(), Slide: project.slides.all()}
    for model in ON_SLIDES:
        rows[model] = model._base_manager.filter(slide__in=slides)
    rows[Finding] = Finding.objects.filter(prediction__slide__in=slides)
    rows[Job] = project.jobs.filter(kind=PREDICT_SLIDE.name)
    rows[Event] = Event.objects.filter(project_id=project.pk)
    return rows


def _insert_statement(rows: QuerySet[Any], copy: int, id_spans: dict[Any, int]) -> tuple[str, Any]:
    """The SQL that inserts one copy of `rows`, and its parameters."""
    fields = rows.model._meta.concrete_fields
    values = [_copied_value(field, copy, id_spans) for field in fields]
    select, parameters = rows.values_list(*values).query.sql_with_params()
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    return f"INSERT INTO {rows.model._meta.db_table} ({columns}) {select}", parameters


def _copied_value(field: "Field[Any, Any]", copy: int, id_spans: dict[Any, int]) -> Any:
    """The expression for a column of a copy: marks become the copy's number, and ids of copied rows are shifted."""
    identified_model = field.related_model
    if identified_model is None and field.primary_key:
        identified_model = field.model
    is_uuid = identified_model is Shape or isinstance(field, UUIDField)
    if is_uuid or field.name in MARKED:
        text = Replace(Cast(field.attname, TextField()), Value(MARK), Value(f"{copy:08}"), output_field=TextField())
        return Cast(text, UUIDField() if is_uuid else field)
    if field.name == "pseudonym":  # the copy's number goes before the digits
        hyphen = StrIndex(field.name, Value("-"))
        return Concat(Left(field.name, hyphen), Value(str(copy)), Substr(field.name, hyphen + 1), output_field=field)
    if identified_model in id_spans and field.name != "parent":
        return F(field.attname) + copy * id_spans[identified_model]
    return F(field.attname)
