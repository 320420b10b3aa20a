"""Synthetic notes: a thread on every slide, of which a fifth are open questions, and a note on every third case."""

import uuid
from typing import Any

from annotations.notes.models import MENTION, Mention, Note
from coverslip.accounts.models import User
from coverslip.projects.models import Project


def add_notes(project: Project, people: list[User], first_slide: int) -> dict[str, dict[str, Any]]:
    """The notes of `first_slide` are of every kind, so that its pages have the same parts at every size."""
    notes = []
    mentions = []
    slides = sorted(project.slides.all(), key=lambda slide: slide.pk != first_slide)
    for number, slide in enumerate(slides):
        asker = people[number % len(people)]
        asked = people[(number + 1) % len(people)]
        on_slide = {"project": project, "slide": slide}
        body = f"{MENTION} Is this serum, as in {slides[0].reference}?"
        pin = {"x": 300, "y": 200, "resolution": 1}
        question = Note(id=uuid.uuid4(), author=asker, body=body, is_question=number % 5 == 0, **on_slide, **pin)
        reply = Note(id=uuid.uuid4(), author=asked, body=f"Yes, {MENTION}.", parent=question, **on_slide)
        notes += [question, reply]
        mentions += [Mention(note=question, user=asked), Mention(note=reply, user=asker)]
        if number % 3 == 0:
            notes.append(Note(id=uuid.uuid4(), project=project, case_id=slide.case_id, author=asker, body="Recut."))
    Note.objects.bulk_create(notes, batch_size=500)
    Mention.objects.bulk_create(mentions, batch_size=500)
    return {"notes": {"": notes[0].pk}}
