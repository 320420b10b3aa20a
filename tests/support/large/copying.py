"""Multiplying the newest project's slides, with all that hangs on them, inside the database."""

from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import F, Field, Max, Min, Model, QuerySet, TextField, UUIDField, Value
from django.db.models.functions import Cast, Replace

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
    slides = project.slides.values("pk")
    seed: dict[type[Model], QuerySet[Any]] = {Case: project.cases.all(), Slide: project.slides.all()}
    seed |= {model: model._base_manager.filter(slide__in=slides) for model in ON_SLIDES}
    seed[Finding] = Finding.objects.filter(prediction__slide__in=slides)
    seed[Job] = project.jobs.filter(kind=PREDICT_SLIDE.name)
    seed[Event] = Event.objects.filter(project_id=project.pk)
    spans: dict[Any, int] = {}
    for model, rows in seed.items():
        column = "slide" if model is Shape else "pk"
        low, high = rows.aggregate(low=Min(column, default=0), high=Max(column, default=0)).values()
        seed[model] = model._base_manager.filter(**{f"{column}__gte": low, f"{column}__lte": high}).order_by()
        spans[model] = high - low + 1
    with transaction.atomic(), connection.cursor() as cursor:
        for copy in range(1, copies):
            for model, rows in seed.items():
                fields = model._meta.concrete_fields
                select, parameters = rows.values_list(
                    *(_copied(each, copy, spans) for each in fields)
                ).query.sql_with_params()
                columns = ", ".join(connection.ops.quote_name(str(each.column)) for each in fields)
                cursor.execute(f"INSERT INTO {model._meta.db_table} ({columns}) {select}", parameters)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(seed)):
            cursor.execute(statement)
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")


def _copied(field: "Field[Any, Any]", copy: int, spans: dict[Any, int]) -> Any:
    target = field.related_model or (field.model if field.primary_key else None)
    is_uuid = target is Shape or isinstance(field, UUIDField)
    if is_uuid or field.name in MARKED:
        text = Replace(Cast(field.attname, TextField()), Value(MARK), Value(f"{copy:08}"), output_field=TextField())
        return Cast(text, UUIDField() if is_uuid else field)
    return F(field.attname) + copy * spans[target] if target in spans and field.name != "parent" else F(field.attname)
