"""The names of what events are about. They are looked up when shown, so an erased or hidden slide has none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.apps import apps

from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.slides.models import Embargo


@dataclass(frozen=True)
class SubjectType:
    """A model that events can be about. `wording` takes the name, which is read from `name_fields`."""

    model: str
    wording: str
    name_fields: tuple[str, ...] = ("name",)


SUBJECT_TYPES = {
    "slide": SubjectType("slides.Slide", "the slide {}"),
    "case": SubjectType("projects.Case", "case {}"),
    "project": SubjectType("projects.Project", "the project {}"),
    "user": SubjectType("accounts.User", "{}", ("first_name", "last_name", "username")),
    "token": SubjectType("accounts.Token", "the API token “{}”"),
    "shapeclass": SubjectType("projects.ShapeClass", "the class {}"),
    "folder": SubjectType("slides.Folder", "the folder {}", ("path",)),
    "job": SubjectType("jobs.Job", "the job “{}”", ("title",)),
    "annotationimport": SubjectType("annotations.AnnotationImport", "the import of {}", ("title",)),
    "assignment": SubjectType("annotations.Assignment", "the blind outlining “{}”"),
    "round": SubjectType("training.Round", "round {}", ("number",)),
    "modelversion": SubjectType("training.ModelVersion", "version {}", ("number",)),
    "crossvalidation": SubjectType("training.CrossValidation", "cross-validation {}", ("number",)),
    "study": SubjectType("studies.Study", "the study “{}”"),
    "reader": SubjectType("studies.Reader", "{}"),
}
# Their titles may hold the name of any slide in the project.
TYPES_THAT_NAME_SLIDES = ("job", "annotationimport")


def event_references(event: Event) -> dict[str, tuple[str, Any]]:
    """The subject type and id of each object that the event mentions, by its placeholder in a sentence."""
    references = {"subject": (event.subject_type, event.subject_id)}
    for subject_type in ("slide", "user", "reader"):
        if subject_type in event.details:
            references[subject_type] = (subject_type, event.details[subject_type])
    return references


class SubjectNames:
    """The names of all objects that some events mention, as one viewer may see them."""

    def __init__(self, events: Sequence[Event], viewer: User) -> None:
        self._names = _load_names(events)
        self._hidden_slides = set()
        self._hidden_cases = set()
        self._projects_with_hidden_slides = set()
        embargoes = Embargo.objects.filter(user=viewer).values_list("slide", "slide__case", "slide__project")
        for slide_id, case_id, project_id in embargoes:
            self._hidden_slides.add(slide_id)
            self._hidden_cases.add(case_id)
            self._projects_with_hidden_slides.add(project_id)

    def is_hidden(self, event: Event) -> bool:
        """Whether the event could tell the viewer about a slide that she is judging blind."""
        if event.subject_type in TYPES_THAT_NAME_SLIDES:
            return event.project_id in self._projects_with_hidden_slides
        return event.slide_id in self._hidden_slides or event.case_id in self._hidden_cases

    def name(self, subject_type: str, pk: Any) -> str | None:
        """The bare name, or None if the object has been deleted."""
        return self._names.get((subject_type, str(pk)))

    def phrase(self, subject_type: str, pk: Any, event: Event) -> str:
        """The words for an object in the event's sentence, such as "the slide a.svs"."""
        if subject_type not in SUBJECT_TYPES:
            return f"{subject_type} no. {pk}"
        noun = apps.get_model(SUBJECT_TYPES[subject_type].model)._meta.verbose_name
        if subject_type in ("slide", "case", *TYPES_THAT_NAME_SLIDES) and self.is_hidden(event):
            return f"one {noun} (hidden while you judge blind)"
        name = self.name(subject_type, pk)
        if name is None:
            return f"{noun} no. {pk} (deleted since)"
        return SUBJECT_TYPES[subject_type].wording.format(name)


def _load_names(events: Sequence[Event]) -> dict[tuple[str, str], str]:
    """Names by subject type and id. It takes one query for each type that the events mention."""
    ids_by_type = defaultdict[str, set[Any]](set)
    for event in events:
        ids_by_type["project"].add(event.project_id)
        for type_name, pk in event_references(event).values():
            ids_by_type[type_name].add(pk)

    names = {}
    for type_name, subject_type in SUBJECT_TYPES.items():
        ids = ids_by_type[type_name] - {None}
        rows = apps.get_model(subject_type.model)._default_manager.filter(pk__in=ids)
        for pk, *name_parts, fallback in rows.values_list("pk", *subject_type.name_fields):
            # The last field stands in when the others are empty, as a user name does for a full name.
            names[type_name, str(pk)] = " ".join(name_parts).strip() or str(fallback)
    return names
