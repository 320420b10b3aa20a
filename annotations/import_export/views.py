"""Imports of annotations: the list, and one from its preview to its undoing."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.import_export.class_mapping import ALL_OTHERS, meanings_in
from annotations.import_export.models import AnnotationImport
from annotations.import_export.previews import has_preview
from coverslip.accounts.models import User
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.pages import page_of, project_page, user_of
from coverslip.wording import counted

NAMES_LISTED = 40


@require_safe
def imports(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    rows = visible(user_of(request), AnnotationImport, admin=True).filter(project=project)
    page = page_of(request, rows.select_related("job", "created_by"))
    return project_page(request, project, "import_export/annotation_imports.html", "files", page=page)


@require_safe
@ensure_csrf_cookie
def one_import(request: HttpRequest, pk: int) -> HttpResponse:
    batch = fetch(user_of(request), AnnotationImport, pk, admin=True, related="job")
    context = {"batch": batch, "job": batch.job}
    if has_preview(batch) and not batch.busy:
        return project_page(
            request,
            batch.project,
            "import_export/annotation_preview.html",
            "annotation_preview",
            **context | _preview(batch, user_of(request)),
        )
    return project_page(
        request,
        batch.project,
        "import_export/annotation_import.html",
        "files",
        no_worker=lacks_worker(batch.job),
        **context,
    )


def _preview(batch: AnnotationImport, user: User) -> dict[str, Any]:
    preview: dict[str, Any] = batch.preview or {}
    slides = dict(visible(user, Slide).filter(project=batch.project).values_list("pk", "name"))
    views = [view | {"slide": slides[view["slide_id"]]} for view in preview["views"] if view["slide_id"] in slides]
    tried = batch.job.arguments if batch.job and "meanings" in batch.job.arguments else None
    meanings = tried["meanings"] if tried else meanings_in(batch.project, {})
    listed, rest = preview["names"][:NAMES_LISTED], preview["names"][NAMES_LISTED:]
    names = [row | {"content": _content(row["kinds"]), "meaning": meanings.get(row["key"], "")} for row in listed]
    if rest:
        others = {"key": ALL_OTHERS, "name": "All others", "content": counted(len(rest), "name")}
        names.append(others | {"meaning": meanings.get(ALL_OTHERS, "")})
    classes = list(batch.project.classes.values("name", "colour"))
    return {
        "views": views,
        "names": names,
        "classes": classes,
        "tried": tried,
        "preview": preview,
        "shapes": sum(view["shapes"] for view in preview["views"]),
        "slides": len({view["slide_id"] for view in preview["views"]}),
        "outside": sum(view["outside"] for view in preview["views"]),
        "setup": {"id": batch.pk, "views": views, "classes": classes},
    }


def _content(kinds: dict[str, int]) -> str:
    plural = {"box": "boxes"}
    counts = [f"{n:,} {plural[kind]}" if n > 1 and kind in plural else counted(n, kind) for kind, n in kinds.items()]
    return ", ".join(counts) or "all the rest"
