"""Events in words. Names are looked up now, so an erased or hidden slide has none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.apps import apps

from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.slides.models import Embargo
from coverslip.wording import counted

NOBODY = "A command, or Coverslip itself"
# For each type of subject: its model, how it is named, and the columns that this takes.
SUBJECTS = {
    "slide": ("slides.Slide", "the slide {}", "name"),
    "case": ("projects.Case", "case {}", "name"),
    "project": ("projects.Project", "the project {}", "name"),
    "user": ("accounts.User", "{}", "first_name", "last_name", "username"),
    "token": ("accounts.Token", "the API token “{}”", "name"),
    "shapeclass": ("projects.ShapeClass", "the class {}", "name"),
    "folder": ("slides.Folder", "the folder {}", "path"),
    "job": ("jobs.Job", "the job “{}”", "title"),
    "annotationimport": ("annotations.AnnotationImport", "the import of {}", "title"),
    "assignment": ("annotations.Assignment", "the blind outlining “{}”", "name"),
    "round": ("training.Round", "round {}", "number"),
    "modelversion": ("training.ModelVersion", "version {}", "number"),
    "crossvalidation": ("training.CrossValidation", "cross-validation {}", "number"),
    "study": ("studies.Study", "the study “{}”", "name"),
    "reader": ("studies.Reader", "{}", "name"),
}
NAME_SLIDES = ("job", "annotationimport")
# What is not listed reads as its verb and its subject: "changed the slide a.svs".
SENTENCES = {
    "viewed list": "Looked through the list of slides or cases",
    "viewed crops": "Viewed cut-outs of {subject}",
    "viewed results": "Viewed the results of {subject}",
    "changed shapes": "Drew or changed shapes on {subject}",
    "changed blind shapes": "Outlined blind on {subject}",
    "labelled objects": "Labelled objects on {subject}",
    "imported annotations": "Imported annotations for {subject}",
    "imported labels": "Imported a table of labels",
    "discarded import": "Discarded an import of annotations",
    "restored slide": "Gave {subject} its files again",
    "wrote consensus": "Stored the consensus on {subject}",
    "adopted consensus": "Adopted the consensus of {subject}",
    "assigned slides": "Added slides to {subject}",
    "unassigned slide": "Took {slide} out of {subject}",
    "finished blind slide": "Finished {slide} in {subject}",
    "reopened blind slide": "Reopened {slide} in {subject}",
    "added member": "Added {user} as {role}",
    "changed role": "Made {user} {role}",
    "removed member": "Removed {user} from the project",
    "created invitation": "Made a link that lets one {role} in",
    "revoked invitation": "Withdrew an invitation",
    "accepted invitation": "Joined as {role}",
    "created user": "Made an account for {subject}",
    "signed in": "Signed in by {way}, from {address}",
    "was locked out": "Was locked out after too many wrong tries ({at})",
    "reset password": "Set a new password for {subject}",
    "created reset link": "Made a link for {subject} to choose a new password",
    "granted site admin": "Made {subject} a site admin",
    "withdrew site admin": "Made {subject} an ordinary user",
    "deactivated user": "Closed the account of {subject}",
    "reactivated user": "Reopened the account of {subject}",
    "revoked token": "Revoked an API token of {user}",
    "reserved test cases": "Reserved test cases",
    "withdrew draft": "Withdrew the draft of {subject}, which had stopped",
    "deleted class": "Deleted the class {name}",
    "deleted project": "Deleted the project {name}",
    "forbade folder": "Took back the permission for a folder",
    "exported annotations": "Exported the annotations",
    "exported training set": "Exported the training set",
    "exported counts": "Downloaded the counts",
    "exported predictions": "Exported the predictions of {subject}",
    "exported backup": "Began to copy {subject} into a backup",
    "restored backup": "Restored {subject} from the backup of {made}",
    "exported audit": "Downloaded the audit trail",
    "downloaded export": "Downloaded the file of {subject}",
    "downloaded study file": "Downloaded {file} of {subject}",
    "predicted outside files": "Ran {subject} on files from outside the project",
    "analysed a vote table": "Analysed a table of votes",
    "converted annotations": "Converted a file of annotations",
    "added study cases": "Added cases to {subject}",
    "removed study cases": "Took cases out of {subject}",
    "added reader": "Added {reader} to {subject}",
    "removed reader": "Removed a reader from {subject}",
    "created reader link": "Made a link for {reader} to {subject}",
    "withdrew reader link": "Withdrew the link of {reader} to {subject}",
    "opened reader link": "Signed in by link to {subject}",
    "voted": "Voted in {subject}",
    "handed in reading": "Handed in the answers to {subject}",
    "sent ties to adjudicator": "Sent the ties of {subject} to its adjudicator",
    "erased case": "Erased case no. {id}. {outcome}",
    "erased slide": "Erased slide no. {id}. {outcome}",
}
DETAILS = {
    "split": "split", "lab": "laboratory", "scanner": "scanner", "stain": "stain", "mpp": "pixel size",
    "cell_px": "cell size", "preset": "preset", "format": "format", "count": "cases", "shapes": "shapes",
    "name": "name", "colour": "colour", "key": "key", "is_target": "target", "question": "question",
    "sensitivity": "sensitivity", "gate_margin": "margin", "watched": "watched", "site_admin": "site admin",
    "way": "by", "second_factor": "second factor", "address": "from",
}  # fmt: skip


@dataclass(frozen=True)
class Line:
    """An event for one viewer. Of a slide that she judges blind, it has neither name, id nor details."""

    id: int
    at: datetime
    actor: str | None
    username: str | None
    project: str | None
    kind: str
    action: str
    sentence: str
    subject_type: str
    subject_id: str | None
    case: int | None
    details: dict[str, Any]


def tell(events: Sequence[Event], viewer: User) -> list[Line]:
    """With one query for each type of subject among them."""
    names = _Names(events, viewer)
    return [_line(event, names) for event in events]


class _Names:
    def __init__(self, events: Sequence[Event], viewer: User) -> None:
        wanted = defaultdict[str, set[Any]](set)
        for event in events:
            for subject_type, pk in [*_references(event).values(), ("project", event.project_id)]:
                wanted[subject_type].add(pk)
        self.found = {
            (subject_type, str(pk)): _name(*columns)
            for subject_type, (model, _, *fields) in SUBJECTS.items()
            for pk, *columns in apps.get_model(model)
            ._default_manager.filter(pk__in=wanted[subject_type] - {None})
            .values_list("pk", *fields)
        }
        embargoes = Embargo.objects.filter(user=viewer).values_list("slide", "slide__case", "slide__project")
        self._slides, self._cases, self._projects = ({row[at] for row in embargoes} for at in range(3))

    def hides(self, event: Event) -> bool:
        if event.subject_type in NAME_SLIDES:
            return event.project_id in self._projects
        return event.slide_id in self._slides or event.case_id in self._cases

    def of(self, subject_type: str, pk: Any, event: Event) -> str:
        if subject_type not in SUBJECTS:
            return f"{subject_type} no. {pk}"
        model, wording, *_ = SUBJECTS[subject_type]
        noun = apps.get_model(model)._meta.verbose_name
        if subject_type in ("slide", "case", *NAME_SLIDES) and self.hides(event):
            return f"one {noun} (hidden while you judge blind)"
        name = self.found.get((subject_type, str(pk)))
        return f"{noun} no. {pk} (deleted since)" if name is None else wording.format(name)


def _name(*columns: Any) -> str:
    """Of several columns, the last stands in when the others are empty."""
    return " ".join(columns[:-1]).strip() or str(columns[-1])


def _references(event: Event) -> dict[str, tuple[str, Any]]:
    named = {name: (name, event.details[name]) for name in ("slide", "user", "reader") if name in event.details}
    return named | {"subject": (event.subject_type, event.subject_id)}


def _line(event: Event, names: _Names) -> Line:
    hidden = names.hides(event)
    details = {} if hidden else event.details
    words = {name: names.of(*reference, event) for name, reference in _references(event).items()}
    wording = SENTENCES.get(event.action) or _usual_wording(event)
    sentence = wording.format_map(defaultdict(str, event.details | words | {"id": event.subject_id}))
    rest = [_detail(name, details[name]) for name in DETAILS if name in details and f"{{{name}}}" not in wording]
    if rest and event.action != "added class":
        sentence += f" ({', '.join(rest)})"
    if "case_id" in details:
        sentence += ", and moved it to another case"
    if event.action == "assigned slides":
        sentence += f" ({counted(len(details['slides']), 'slide')})"
    return Line(
        id=event.pk,
        at=event.at,
        actor=str(event.actor) if event.actor else None,
        username=event.actor.username if event.actor else None,
        project=names.found.get(("project", str(event.project_id))),
        kind=event.kind,
        action=event.action,
        sentence=sentence.strip().removesuffix(".") + ".",
        subject_type=event.subject_type,
        subject_id=None if hidden else event.subject_id,
        case=None if hidden else event.case_id,
        details=details,
    )


def _usual_wording(event: Event) -> str:
    if event.subject_type != "user":
        return f"{event.action.partition(' ')[0].capitalize()} {{subject}}"
    return event.action.capitalize() + ": {subject}" * (event.subject_id != str(event.actor_id))


def _detail(name: str, value: Any) -> str:
    shown = ("yes" if value else "no") if isinstance(value, bool) else "none" if value in ("", None) else value
    return f"{DETAILS[name]}: {shown}"
