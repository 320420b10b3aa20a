"""The tables, columns and rows that an archive holds. Whatever the models cannot tell is listed here."""

from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Field, Model, Q, QuerySet

from coverslip.projects.models import Project
from coverslip.slides.models import hides_predictions

FORMAT = 2  # format 1 has names where this has references
PEOPLE_FILE = "people.json"
PERSON = "accounts.user"
PROJECT = "projects.project"
JOB = "jobs.job"
CLASS = "projects.shapeclass"
CASE = "projects.case"
SLIDE = "slides.slide"
SHAPE = "annotations.shape"
REVISION = "annotations.revision"
LABEL = "annotations.label"
NOTE = "annotations.note"
IMPORT = "annotations.annotationimport"
VERSION = "training.modelversion"
PREDICTION = "training.prediction"
EVALUATION = "training.versionevaluation"

# In the order of their import: a row comes after all that it must refer to.
CARRIED = (
    PROJECT,
    CLASS,
    CASE,
    SLIDE,
    JOB,
    "slides.casedetail",
    "slides.slidematch",
    "slides.exposure",
    IMPORT,
    "annotations.assignment",
    "annotations.assignment_people",
    "annotations.assignedclass",
    "annotations.assignedslide",
    "annotations.layer",
    "annotations.patch",
    SHAPE,
    REVISION,
    "annotations.repeatedshape",
    LABEL,
    "annotations.feedback",
    NOTE,
    "annotations.mention",
    "annotations.task",
    "training.round",
    "training.contribution",
    VERSION,
    "training.crossvalidation",
    EVALUATION,
    "training.mistakepicture",
    PREDICTION,
    "training.finding",
    "training.pinnedprediction",
    "training.reviewitem",
    "training.galleryobject",
    "studies.study",
    "studies.item",
    "studies.itemslide",
    "studies.reader",
    "studies.reading",
    "studies.vote",
    "slides.embargo",
)
LEFT_OUT = {
    "who may come in is each installation's own decision": (
        PERSON,
        "accounts.user_groups",
        "accounts.user_user_permissions",
        "accounts.token",
        "projects.membership",
        "projects.invitation",
        "auth.permission",
        "auth.group",
        "auth.group_permissions",
        "sessions.session",
        "accounts.resetlink",
        "accounts.providergrant",
        "accounts.ratelimitcounter",
        "account.emailaddress",
        "account.emailconfirmation",
        "mfa.authenticator",
        "socialaccount.socialaccount",
        "socialaccount.socialapp",
        "socialaccount.socialtoken",
    ),
    "they lead to files on this machine": ("slides.upload", "slides.folder", "slides.arrival", "slides.importpreview"),
    "they lead to pages of this installation": (
        "notifications.notification",
        "notifications.announcement",
        "mail.mail",
        "mail.linkalias",
    ),
    "only the results of jobs refer to them, which stay behind": ("slides.filenote",),
    "an archive must not be able to write into the audit trail": ("audit.event", "audit.ledgerreceipt"),
    "they are worked out again from the rest": (
        "training.slideobjectcounts",
        "training.galleryindexrow",
        "training.cachedmeasurement",
    ),
    "they only steer searches for similar places; their shapes are carried": ("training.placeanswer",),
    "they are for one person's own eyes": ("annotations.trace",),
    "they describe the running installation": ("jobs.worker", "training.presence", "contenttypes.contenttype"),
}
# A job's kind and arguments would be carried out by trying it again, and its result names a file to download.
JOB_COLUMNS = ("id", "project", "title", "state", "cause", "created_by", "created_at", "started_at", "finished_at")
OMITTED_COLUMNS = {
    PROJECT: ("state",),
    IMPORT: ("paths", "preview", "job"),
    "slides.embargo": ("since",),
    "studies.reader": ("digest", "expires_at", "linked_by", "email"),
    "studies.vote": ("request_id",),
    REVISION: ("request_id", "in_layer"),
    LABEL: ("request_id",),
    "training.round": ("followed_by",),
}
# The archive format keeps the names that these tables had in version 0.1.0.
NAMES_IN_ARCHIVES = {
    "training.pinnedprediction": "training.keep",
    "training.reviewitem": "training.spot",
    "training.galleryobject": "training.sighting",
}
# Older archives have these, which were worked out from the pixels.
RETIRED_COLUMNS = {PREDICTION: ("looks",)}
ROW_FILTERS = {
    IMPORT: ~Q(state="pending"),
    SHAPE: Q(revisions__current=True),  # the others belong to an import that is still being written
    PREDICTION: ~Q(call="") & ~hides_predictions("slide__"),
    "training.reviewitem": ~Q(answer="") | Q(holder=None),
}
FOLDERS = {SLIDE: "slides", VERSION: "models", PREDICTION: "predictions"}

# Where ids lie inside JSON. In a path, `*` is each item of a list, `{}` each value of an object and `{key}` each key.
# TAGGED stands for text such as `slide-7`, and UP_TO for the highest id that there was at some time.
TAGGED = "tagged"
UP_TO = "up to "
TAGS = {
    "slide-": SLIDE,
    "shape-": SHAPE,
    "finding-": "training.finding",
    "study:": "studies.study",
    "assignment:": "annotations.assignment",
}
_SNAPSHOT = {
    "classes.*.id": CLASS,
    "slides.*.id": SLIDE,
    "slides.*.case_id": CASE,
    "slides.*.revisions.*": REVISION,
    "slides.*.tally.*.1": CLASS,
}
_EVALUATION = {"mistakes.*.slide_id": SLIDE}
EMBEDDED_IDS: dict[str, dict[str, dict[str, str]]] = {
    "slides.embargo": {"holder": {"": TAGGED}},
    "annotations.assignedslide": {
        "tally": {"people.*": PERSON, "votes.*.*": CLASS},
        "pair_tallies": {"*.votes.*.*": CLASS},
    },
    "annotations.patch": {"votes": {"*": CLASS}},
    REVISION: {"tied": {"*": CLASS}},
    "training.round": {
        "snapshot": _SNAPSHOT,
        "last_revision": {"": UP_TO + REVISION},
        "last_label": {"": UP_TO + LABEL},
    },
    "training.contribution": {"revisions": {"*": REVISION}},
    VERSION: {"card": {"classes.*.id": CLASS, "seen_cases.*": CASE, "seen_slides.*": SLIDE}, "evaluation": _EVALUATION},
    "training.crossvalidation": {"snapshot": _SNAPSHOT, "evaluation": _EVALUATION, "guesses": {"{key}": TAGGED}},
    EVALUATION: {
        "snapshot": _SNAPSHOT,
        "evaluation": _EVALUATION,
        "left_out": {"*.slide_id": SLIDE, "*.case_id": CASE},
        "calls": {"*.slide_id": SLIDE, "*.case_id": CASE},
        "breakdowns": {"*.subgroups.*.slide_ids.*": SLIDE},
    },
    PREDICTION: {"named": {"{key}": SHAPE, "{}.0": CLASS}},
    "training.reviewitem": {"proposals": {"*.class_id": CLASS}, "shapes": {"*": SHAPE}},
    "studies.item": {"source": {"": TAGGED}, "patient": {"": CASE}},
    "studies.reading": {"order": {"*": "studies.item"}},
}
# The tables whose text may hold references; see `coverslip.references`.
WITH_REFERENCES = (JOB, NOTE, "annotations.feedback", "training.round", VERSION, "training.crossvalidation", EVALUATION)
GEOMETRIES = ("geometry", "area", "focus")
FREE_OF_IDS = {
    PROJECT: ("answers", "windows"),
    SLIDE: ("bounds", "channels", "file_grid"),
    "slides.slidematch": ("points",),
    "training.round": ("options", "plans", "skipped", "curves"),
    VERSION: ("gate_scores", "gate"),
    "training.crossvalidation": ("request", "design", "parts"),
    PREDICTION: ("class_scores", "counts", "grounds"),
    "studies.study": ("answers", "unordered", "meanings", "samples", "windows"),
    "studies.item": ("view", "findings"),
    "studies.itemslide": ("view", "findings"),
    "studies.reader": ("flags",),
}


def table_model(table: str) -> type[Model]:
    models = apps.get_models(include_auto_created=True)
    return next(model for model in models if model._meta.label_lower == table)


def related_table(field: "Field[Any, Any]") -> str:
    """The table that a foreign key leads to. It is empty for other columns."""
    return field.related_model._meta.label_lower if isinstance(field.related_model, type) else ""


@cache
def carried_columns(table: str) -> dict[str, "Field[Any, Any]"]:
    """The table's fields that an archive holds, by name."""
    return {field.name: field for field in table_model(table)._meta.concrete_fields if _is_carried(table, field)}


def _is_carried(table: str, field: "Field[Any, Any]") -> bool:
    if related_table(field) not in ("", PERSON, *CARRIED):
        return False
    if table == JOB:
        return field.name in JOB_COLUMNS
    return field.name not in OMITTED_COLUMNS.get(table, ())


def project_rows(table: str, project: Project, *, every: bool = False) -> QuerySet[Any]:
    """The project's rows that an archive holds or, with `every`, all of its rows in the table."""
    rows = table_model(table)._base_manager.order_by("pk")
    if not every:
        rows = rows.filter(ROW_FILTERS.get(table, Q()))
    if table == PROJECT:
        return rows.filter(pk=project.pk)
    if table == JOB and not every:
        return rows.filter(_referenced_jobs(project))
    owner_key = _owner_key(table)
    owners = project_rows(related_table(owner_key), project, every=every).order_by()
    return rows.filter(**{f"{owner_key.name}__in": owners})


def _referenced_jobs(project: Project) -> Q:
    """A filter for the jobs that other carried rows refer to."""
    referenced = Q()
    for table in CARRIED:
        for name, field in carried_columns(table).items():
            if related_table(field) == JOB:
                referenced |= Q(pk__in=project_rows(table, project).values(name))
    return referenced


def _owner_key(table: str) -> "Field[Any, Any]":
    """The first required foreign key, through which a row belongs to its project."""
    for field in carried_columns(table).values():
        if not field.null and related_table(field) not in ("", PERSON, JOB):
            return field
    raise LookupError(f"{table} has no foreign key that leads to a project")


def name_in_archive(table: str) -> str:
    return NAMES_IN_ARCHIVES.get(table, table)


def table_file(table: str) -> str:
    return f"tables/{name_in_archive(table)}.jsonl"
