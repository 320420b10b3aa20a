"""The audit trail as a CSV file."""

import io
from collections.abc import Iterator
from typing import Any

from django.utils import timezone

from coverslip.audit.sentences import NO_ACTOR, EventDescription, describe_events
from coverslip.audit.trail import AuditTrail
from coverslip.slides.names import with_names
from coverslip.tables.writer import write_table

COLUMNS = ["time", "person", "user name", "project", "kind", "what", "action", "subject", "subject no.", "case no."]


def stream_csv(trail: AuditTrail) -> Iterator[str]:
    """The text of the file, one batch of events at a time."""
    yield "\ufeff"  # without it, Excel misreads accents
    for number, events in enumerate(trail.batches()):
        rows = [_row(event) for event in describe_events(events, trail.viewer)]
        rows = with_names(rows, trail.viewer)  # the title of a job may refer to a slide
        if number == 0:
            rows.insert(0, COLUMNS)
        text = io.StringIO()
        write_table(text, rows[0], rows[1:])  # it writes a header like any other row
        yield text.getvalue()


def _row(event: EventDescription) -> list[Any]:
    return [
        timezone.localtime(event.at).isoformat(" ", "seconds"),
        event.actor or NO_ACTOR,
        event.username,
        event.project,
        event.kind,
        event.sentence,
        event.action,
        event.subject_type,
        event.subject_id,
        event.case,
    ]
