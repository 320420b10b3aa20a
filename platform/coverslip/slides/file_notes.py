"""Files from outside have no ids, so what a job says about them is stored in rows that an erasure can delete."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.references import Reference, map_text
from coverslip.slides.models import FileNote
from coverslip.slides.names import with_names


@transaction.atomic
def store_file_notes(project: Project, document: Any, slide_ids: Mapping[str, int | None]) -> Any:
    """A copy of a JSON document with a reference in place of each string. `slide_ids` says whose a string is."""
    lock_project(project)
    texts: list[str] = []
    map_text(document, texts.append)
    existing_slide_ids = set(project.slides.values_list("pk", flat=True))
    readable = dict(zip(texts, with_names(texts, None), strict=True))  # a note holds no references itself
    notes = {}
    for text in filter(None, texts):
        slide_id = slide_ids.get(text)
        if slide_id not in existing_slide_ids:
            slide_id = None
        notes[text] = FileNote(project=project, slide_id=slide_id, text=readable[text])
    FileNote.objects.bulk_create(notes.values(), batch_size=500)
    references = {text: str(Reference("file", note.pk)) for text, note in notes.items()}
    return map_text(document, lambda text: references.get(text, text))
