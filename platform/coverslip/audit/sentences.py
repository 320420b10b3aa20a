"""Putting audit events into words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.audit.subjects import SubjectNames, event_references
from coverslip.wording import counted

NO_ACTOR = "A command, or Coverslip itself"
# The sentence for each action. One that is not listed reads as its verb and its subject: "changed the slide a.svs".
SENTENCES = {
    "viewed list": "Looked through the list of slides or cases",
    "viewed crops": "Viewed cut-outs of {subject}",
    "viewed label image": "Viewed the label image of {subject}",
    "exported case report": "Opened the printable report of {subject}",
    "viewed results": "Viewed the results of {subject}",
    "changed shapes": "Drew or changed shapes on {subject}",
    "changed blind shapes": "Outlined blind on {subject}",
    "reviewed trainee": "Decided about a trainee's work on {subject}",
    "labelled objects": "Labelled objects on {subject}",
    "started evaluation": "Had {subject} scored on the {split} cases",
    "viewed notes": "Looked through the list of notes",
    "added note": "Wrote a note on {subject}",
    "replied to note": "Replied to a note on {subject}",
    "changed note": "Changed a note on {subject}",
    "deleted note": "Deleted a note on {subject}",
    "resolved question": "Resolved a question on {subject}",
    "opened question": "Opened a question on {subject}",
    "imported annotations": "Imported annotations for {subject}",
    "imported labels": "Imported a table of labels",
    "discarded import": "Discarded an import of annotations",
    "confirmed outlining": "Had imported points and boxes turned into outlines",
    "restored slide": "Gave {subject} its files again",
    "changed display windows": "Changed the display windows of {subject}",
    "wrote consensus": "Stored the consensus on {subject}",
    "adopted consensus": "Adopted the consensus of {subject}",
    "assigned slides": "Added slides to {subject}",
    "unassigned slide": "Took {slide} out of {subject}",
    "finished blind slide": "Finished {slide} in {subject}",
    "reopened blind slide": "Reopened {slide} in {subject}",
    "gave slides": "Gave slides to {user} (slides: {number})",
    "took back slides": "Took slides back from their owners (slides: {number})",
    "added member": "Added {user} as {role}",
    "changed role": "Made {user} {role}",
    "removed member": "Removed {user} from the project",
    "created invitation": "Made a link that lets one {role} in",
    "revoked invitation": "Withdrew an invitation",
    "accepted invitation": "Joined as {role}",
    "created user": "Made an account for {subject}",
    "signed in": "Signed in by {way}, from {address}",
    "was refused by identity provider": "Signed out {subject}, whom the identity provider no longer confirms",
    "was locked out": "Was locked out after too many wrong tries ({at})",
    "reset password": "Set a new password for {subject}",
    "created reset link": "Made a link for {subject} to choose a new password",
    "changed mail address": "Changed the mail address of {subject}",
    "granted site admin": "Made {subject} a site admin",
    "withdrew site admin": "Made {subject} an ordinary user",
    "deactivated user": "Closed the account of {subject}",
    "reactivated user": "Reopened the account of {subject}",
    "revoked token": "Revoked an API token of {user}",
    "reserved test cases": "Reserved test cases",
    "withdrew draft": "Withdrew the draft of {subject}, which had stopped",
    "withdrew labels": "Withdrew the labels that slides had for an earlier call (slides: {number})",
    "deleted class": "Deleted the class {name}",
    "deleted project": "Deleted the project {name}",
    "forbade folder": "Took back the permission for a folder",
    "exported annotations": "Exported the annotations",
    "exported training set": "Exported the training set",
    "exported measurements": "Exported the measurements",
    "exported under pseudonyms": "Exported slides, shapes and tables under pseudonyms",
    "downloaded pseudonym key": "Downloaded the key to the pseudonyms",
    "exported snapshot": "Saved a snapshot of {subject} ({width} by {height} pixels)",
    "exported model report": "Asked for the report of {subject}",
    "exported counts": "Downloaded the counts",
    "exported predictions": "Exported the predictions of {subject}",
    "exported backup": "Began to copy {subject} into a backup",
    "restored backup": "Restored {subject} from the backup of {made}",
    "repeated removal": "Repeated for {subject} what a restore had undone: {removal}, on {day}",
    "suspended user": "Closed the account of {subject} until a site admin confirms it, after a restore",
    "confirmed user": "Confirmed the access of {subject} after a restore",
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
    "sent reminder": "Reminded {reader} of {subject} by mail",
    "voted": "Voted in {subject}",
    "handed in reading": "Handed in the answers to {subject}",
    "sent ties to adjudicator": "Sent the ties of {subject} to its adjudicator",
    "erased case": "Erased case no. {id}. {outcome}",
    "erased slide": "Erased slide no. {id}. {outcome}",
}
# The details that are listed after a sentence, with their labels.
DETAIL_LABELS = {
    "split": "split",
    "lab": "laboratory",
    "scanner": "scanner",
    "stain": "stain",
    "column": "column",
    "mpp": "pixel size",
    "cell_px": "cell size",
    "preset": "preset",
    "format": "format",
    "count": "cases",
    "shapes": "shapes",
    "discarded_votes": "votes deleted",
    "name": "name",
    "colour": "colour",
    "key": "key",
    "is_learnt": "the model learns it",
    "is_target": "counts towards positive",
    "question": "question",
    "sensitivity": "sensitivity",
    "gate_margin": "margin",
    "watched": "watched",
    "site_admin": "site admin",
    "way": "by",
    "second_factor": "second factor",
    "address": "from",
}


@dataclass(frozen=True)
class EventDescription:
    """An event as one viewer sees it. It leaves out the name, id and details of a slide that she is judging blind."""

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


def describe_events(events: Sequence[Event], viewer: User) -> list[EventDescription]:
    names = SubjectNames(events, viewer)
    return [_describe(event, names) for event in events]


def _describe(event: Event, names: SubjectNames) -> EventDescription:
    hidden = names.is_hidden(event)
    visible_details = {} if hidden else event.details
    return EventDescription(
        id=event.pk,
        at=event.at,
        actor=str(event.actor) if event.actor else None,
        username=event.actor.username if event.actor else None,
        project=names.name("project", event.project_id),
        kind=event.kind,
        action=event.action,
        sentence=_sentence(event, names, visible_details),
        subject_type=event.subject_type,
        subject_id=None if hidden else event.subject_id,
        case=None if hidden else event.case_id,
        details=visible_details,
    )


def _sentence(event: Event, names: SubjectNames, visible_details: dict[str, Any]) -> str:
    values = defaultdict(str, event.details)
    values["id"] = event.subject_id
    for placeholder, (subject_type, pk) in event_references(event).items():
        values[placeholder] = names.phrase(subject_type, pk, event)
    wording = SENTENCES.get(event.action) or _default_wording(event)
    sentence = wording.format_map(values)

    other_details = _other_details(visible_details, wording)
    if other_details and event.action != "added class":
        sentence += f" ({', '.join(other_details)})"
    if "case_id" in visible_details:
        sentence += ", and moved it to another case"
    if event.action == "assigned slides":
        sentence += f" ({counted(len(visible_details['slides']), 'slide')})"
    return sentence.strip().removesuffix(".") + "."


def _default_wording(event: Event) -> str:
    if event.subject_type != "user":
        verb = event.action.partition(" ")[0]
        return verb.capitalize() + " {subject}"
    if event.subject_id == str(event.actor_id):
        return event.action.capitalize()
    return event.action.capitalize() + ": {subject}"


def _other_details(details: dict[str, Any], wording: str) -> list[str]:
    """The details that the wording has no placeholder for, each as "label: value"."""
    phrases = []
    for name, label in DETAIL_LABELS.items():
        placeholder = "{" + name + "}"
        if name in details and placeholder not in wording:
            phrases.append(f"{label}: {_format_detail(details[name])}")
    return phrases


def _format_detail(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in ("", None):
        return "none"
    return str(value)
