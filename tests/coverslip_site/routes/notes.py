from uuid import UUID, uuid4

from annotations.notes.writing import add_note, add_reply
from tests.coverslip_site.routes.roles import MARKUP, TEAM

AUTHOR_AND_ADMIN = {"annotator", "admin"}
ROUTES = {
    "projects/<int:pk>/notes/": {"GET": TEAM},
    "notes/<uuid:pk>/": {"GET": TEAM},
    "api/projects/<int:pk>/notes/": {"GET": TEAM},
    "api/projects/<int:pk>/colleagues/": {"GET": TEAM},
    "api/slides/<int:pk>/notes/": {"GET": TEAM},
    "api/slides/<int:pk>/notes/<uuid:note_id>/": {"PUT": TEAM},
    "api/cases/<int:pk>/notes/": {"GET": TEAM},
    "api/cases/<int:pk>/notes/<uuid:note_id>/": {"PUT": TEAM},
    # An empty body is refused first. That only the author can change a text has a test of its own.
    "api/notes/<uuid:pk>/": {"PUT": TEAM, "DELETE": AUTHOR_AND_ADMIN},
    "api/notes/<uuid:pk>/replies/<uuid:note_id>/": {"PUT": TEAM},
    "api/notes/<uuid:pk>/resolved/": {"PUT": TEAM},
}


def objects(project, cast, made):
    text = f"@admin {MARKUP}"
    note = add_note(subject=made["slides"], note_id=uuid4(), text=text, by=cast.annotator, is_question=True).note
    add_reply(thread=note, note_id=uuid4(), text=MARKUP, by=cast.trainee)
    add_note(subject=made["cases"], note_id=uuid4(), text=MARKUP, by=cast.annotator)
    return {"notes": note, "<uuid:note_id>": UUID(int=8)}
