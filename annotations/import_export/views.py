"""The pages of annotation imports: the list, and one import from its preview to its undoing."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.formats.records import IGNORE
from annotations.import_export.class_mapping import ALL_OTHERS, build_class_map
from annotations.import_export.jobs import IMPORT_ANNOTATIONS
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.import_export.previews import has_preview
from coverslip.accounts.models import User
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.pages import paginate, render_project_page, request_user
from coverslip.wording import counted

NAMES_LISTED = 40


@require_safe
def import_list(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    imports = visible(request_user(request), AnnotationImport, admin=True).filter(project=project)
    page = paginate(request, imports.select_related("job", "created_by"))
    return render_project_page(request, project, "import_export/annotation_imports.html", "files", page=page)


@require_safe
@ensure_csrf_cookie
def import_detail(request: HttpRequest, pk: int) -> HttpResponse:
    batch = fetch(request_user(request), AnnotationImport, pk, admin=True, related="job")
    if batch.is_outlining and batch.state == ImportState.PENDING:
        return redirect("outlining", pk)
    context: dict[str, Any] = {"batch": batch, "job": batch.job}
    if has_preview(batch) and not batch.busy:
        context |= _preview_context(batch, request_user(request))
        template = "import_export/annotation_preview.html"
        return render_project_page(request, batch.project, template, "annotation_preview", **context)
    context["no_worker"] = lacks_worker(batch.job)
    return render_project_page(request, batch.project, "import_export/annotation_import.html", "files", **context)


def _preview_context(batch: AnnotationImport, user: User) -> dict[str, Any]:
    preview: dict[str, Any] = batch.preview or {}
    views = _visible_views(preview["views"], batch.project, user)
    last_attempt = None
    if batch.job and batch.job.kind == IMPORT_ANNOTATIONS.name:
        last_attempt = IMPORT_ANNOTATIONS.typed_arguments(batch.job)
    class_map = last_attempt["meanings"] if last_attempt else build_class_map(batch.project, {})
    classes = list(batch.project.classes.values("name", "colour"))
    return {
        "views": views,
        "names": _mapping_rows(preview["names"], class_map),
        "classes": classes,
        "last_attempt": last_attempt,
        "preview": preview,
        "shapes": sum(view["shapes"] for view in preview["views"]),
        "slides": len({view["slide_id"] for view in preview["views"]}),
        "outside": sum(view["outside"] for view in preview["views"]),
        "setup": {"id": batch.pk, "views": views, "classes": classes},
    }


def _visible_views(views: list[dict[str, Any]], project: Project, user: User) -> list[dict[str, Any]]:
    """The views whose slide the user may see, each with that slide's name."""
    slide_names = dict(visible(user, Slide).filter(project=project).values_list("pk", "name"))
    named_views = []
    for view in views:
        if view["slide_id"] in slide_names:
            named_views.append(view | {"slide": slide_names[view["slide_id"]]})
    return named_views


def _mapping_rows(names: list[dict[str, Any]], class_map: dict[str, str]) -> list[dict[str, Any]]:
    """The rows of the form: the files' most used class names, and one for all others."""
    rows = [name | {"content": _describe_kinds(name["kinds"])} for name in names[:NAMES_LISTED]]
    others = names[NAMES_LISTED:]
    if others:
        rows.append({"key": ALL_OTHERS, "name": "All others", "content": counted(len(others), "name")})
    for row in rows:
        row["mapped_to"] = class_map.get(row["key"], IGNORE if row.get("flag") else "")
    return rows


def _describe_kinds(counts: dict[str, int]) -> str:
    phrases = []
    for kind, count in counts.items():
        if kind == "box" and count > 1:
            phrases.append(f"{count:,} boxes")
        else:
            phrases.append(counted(count, kind))
    return ", ".join(phrases) or "all the rest"
