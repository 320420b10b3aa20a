"""What an archive carries. Columns and foreign keys follow the models; only what they cannot tell is said here."""

from functools import cache, reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db.models import Field, Model, Q, QuerySet

from coverslip.projects.models import Project
from coverslip.slides.models import LABELLED_BLIND

FORMAT = 2  # format 1 has names where this has references
PEOPLE_FILE = "people.json"
PERSON, PROJECT, JOB = "accounts.user", "projects.project", "jobs.job"
CLASS, CASE, SLIDE = "projects.shapeclass", "projects.case", "slides.slide"
SHAPE, REVISION, LABEL = "annotations.shape", "annotations.revision", "annotations.label"
IMPORT = "annotations.annotationimport"
VERSION, PREDICTION = "training.modelversion", "training.prediction"

# In the order of their import: a row comes after all that it must refer to.
CARRIED = (
    PROJECT, CLASS, CASE, SLIDE, JOB, "slides.exposure", IMPORT,
    "annotations.assignment", "annotations.assignment_people", "annotations.assignedclass",
    "annotations.assignedslide", "annotations.layer", "annotations.patch", SHAPE, REVISION, LABEL,
    "training.round", VERSION, "training.crossvalidation", PREDICTION, "training.finding",
    "training.pinnedprediction", "training.reviewitem", "training.galleryobject",
    "studies.study", "studies.item", "studies.reader", "studies.reading", "studies.vote", "slides.embargo",
)  # fmt: skip
LEFT_OUT = {
    "who may come in is each installation's own decision": (
        PERSON, "accounts.user_groups", "accounts.user_user_permissions", "accounts.token", "projects.membership",
        "projects.invitation", "auth.permission", "auth.group", "auth.group_permissions", "sessions.session",
        "accounts.resetlink", "accounts.ratelimitcounter", "account.emailaddress", "account.emailconfirmation",
        "mfa.authenticator", "socialaccount.socialaccount", "socialaccount.socialapp", "socialaccount.socialtoken",
    ),
    "they lead to files on this machine": ("slides.upload", "slides.folder", "slides.arrival"),
    "only the results of jobs refer to them, which stay behind": ("slides.filenote",),
    "a stranger must not be able to write into the audit trail": ("audit.event",),
    "they are worked out again from the rest": ("training.slideobjectcounts", "training.galleryindexrow"),
    "they describe the running installation": ("jobs.worker", "training.presence", "contenttypes.contenttype"),
}  # fmt: skip
# A job's kind and arguments would be carried out by trying it again, and its result names a file to download.
JOB_COLUMNS = ("id", "project", "title", "state", "cause", "created_by", "created_at", "started_at", "finished_at")
OMITTED = {
    PROJECT: ("state",),
    IMPORT: ("paths", "preview", "job"),
    "slides.embargo": ("since",),
    "studies.reader": ("digest", "expires_at", "linked_by"),
    "studies.vote": ("request_id",),
    REVISION: ("request_id", "in_layer"),
    LABEL: ("request_id",),
    "training.round": ("followed_by",),
}
NAMES_IN_ARCHIVES = {
    "training.pinnedprediction": "training.keep",
    "training.reviewitem": "training.spot",
    "training.galleryobject": "training.sighting",
}
RETIRED = {PREDICTION: ("looks",)}  # in older archives; they were worked out from the pixels
NARROWED = {
    IMPORT: ~Q(state="pending"),
    SHAPE: Q(revisions__current=True),  # the others belong to an import that is still being written
    PREDICTION: ~Q(call="") & ~Q(slide__case__split__in=LABELLED_BLIND, slide__label=""),
    "training.reviewitem": ~Q(answer="") | Q(holder=None),
}
FOLDERS = {SLIDE: "slides", VERSION: "models", PREDICTION: "predictions"}

# Where ids lie inside JSON. In a path, `*` is each item of a list, `{}` each value of an object and `{key}` each key.
# TAGGED stands for text such as `slide-7`, and UP_TO for the highest id that there was at some time.
TAGGED, UP_TO = "tagged", "up to "
TAGS = {
    "slide-": SLIDE, "shape-": SHAPE, "finding-": "training.finding",
    "study:": "studies.study", "assignment:": "annotations.assignment",
}  # fmt: skip
_SNAPSHOT = {
    "classes.*.id": CLASS, "slides.*.id": SLIDE, "slides.*.case_id": CASE, "slides.*.revisions.*": REVISION,
    "slides.*.tally.*.1": CLASS,
}  # fmt: skip
_EVALUATION = {"mistakes.*.slide_id": SLIDE}
EMBEDDED_IDS: dict[str, dict[str, dict[str, str]]] = {
    "slides.embargo": {"holder": {"": TAGGED}},
    "annotations.assignedslide": {"tally": {"people.*": PERSON, "votes.*.*": CLASS}},
    "annotations.patch": {"votes": {"*": CLASS}},
    REVISION: {"tied": {"*": CLASS}},
    "training.round": {
        "snapshot": _SNAPSHOT, "last_revision": {"": UP_TO + REVISION}, "last_label": {"": UP_TO + LABEL},
    },
    VERSION: {"card": {"classes.*.id": CLASS, "seen_cases.*": CASE, "seen_slides.*": SLIDE}, "evaluation": _EVALUATION},
    "training.crossvalidation": {"snapshot": _SNAPSHOT, "evaluation": _EVALUATION, "guesses": {"{key}": TAGGED}},
    PREDICTION: {"named": {"{key}": SHAPE, "{}.0": CLASS}},
    "training.reviewitem": {"proposals": {"*.class_id": CLASS}, "shapes": {"*": SHAPE}},
    "studies.item": {"source": {"": TAGGED}, "patient": {"": CASE}},
    "studies.reading": {"order": {"*": "studies.item"}},
}  # fmt: skip
WITH_REFERENCES = (JOB, "training.round", VERSION, "training.crossvalidation")
GEOMETRIES = ("geometry", "area")
FREE_OF_IDS = {
    PROJECT: ("answers",),
    SLIDE: ("bounds",),
    "training.round": ("options", "plans", "skipped", "curves"),
    VERSION: ("gate_scores", "gate"),
    "training.crossvalidation": ("request", "design", "parts"),
    PREDICTION: ("class_scores", "counts", "grounds"),
    "studies.study": ("answers", "unordered", "meanings", "samples"),
    "studies.item": ("view", "findings"),
    "studies.reader": ("flags",),
}


def model_of(table: str) -> type[Model]:
    return next(model for model in apps.get_models(include_auto_created=True) if model._meta.label_lower == table)


def target_of(field: "Field[Any, Any]") -> str:
    """The table that a foreign key leads to; nothing for other columns."""
    return field.related_model._meta.label_lower if isinstance(field.related_model, type) else ""


@cache
def columns_of(table: str) -> dict[str, "Field[Any, Any]"]:
    return {
        field.name: field
        for field in model_of(table)._meta.concrete_fields
        if (field.name in JOB_COLUMNS if table == JOB else field.name not in OMITTED.get(table, ()))
        and target_of(field) in ("", PERSON, *CARRIED)
    }


def rows_of(table: str, project: Project, *, every: bool = False) -> QuerySet[Any]:
    """Those that are carried, or `every` one. A row belongs to the project by its first key that cannot be empty."""
    rows = model_of(table)._base_manager.filter(Q() if every else NARROWED.get(table, Q())).order_by("pk")
    if table == PROJECT:
        return rows.filter(pk=project.pk)
    if table == JOB and not every:
        keys = [(each, name) for each in CARRIED for name, key in columns_of(each).items() if target_of(key) == JOB]
        return rows.filter(reduce(or_, (Q(pk__in=rows_of(each, project).values(name)) for each, name in keys)))
    owner = next(
        each for each in columns_of(table).values() if not each.null and target_of(each) not in ("", PERSON, JOB)
    )
    return rows.filter(**{f"{owner.name}__in": rows_of(target_of(owner), project, every=every).order_by()})


def name_in_archive(table: str) -> str:
    return NAMES_IN_ARCHIVES.get(table, table)


def table_file(table: str) -> str:
    return f"tables/{name_in_archive(table)}.jsonl"
