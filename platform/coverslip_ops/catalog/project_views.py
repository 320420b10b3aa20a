"""The page that starts a project, and the page of its classes and settings."""

import json

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from annotations.labels.set_aside import slides_labelled_earlier
from coverslip.projects.access import fetch
from coverslip.projects.classes import CLASS_KEYS
from coverslip.projects.colours import free_colours
from coverslip.projects.models import Project
from coverslip.projects.template_files import is_general, project_templates, template_of
from coverslip.web.pages import render_project_page, request_user
from training.methods.registry import plugin_titles


@require_safe
def new_project(request: HttpRequest) -> HttpResponse:
    if not request_user(request).is_superuser:
        raise PermissionDenied("Only a site admin can create projects.")
    templates = project_templates().items()
    context = {
        "general": {name: template for name, template in templates if is_general(template)},
        "published": {name: template for name, template in templates if not is_general(template)},
        "plugins": plugin_titles(),
    }
    return render(request, "catalog/new_project.html", context)


@require_safe
def project_settings(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    classes = list(project.classes.all())
    targets = [shape_class for shape_class in classes if shape_class.is_target]
    taken_keys = {shape_class.key for shape_class in classes}
    return render_project_page(
        request,
        project,
        "catalog/settings.html",
        "settings",
        classes=classes,
        keys=CLASS_KEYS,
        new_key=next((key for key in CLASS_KEYS if key not in taken_keys), ""),
        new_colour=next(free_colours(shape_class.colour for shape_class in classes)),
        call_is_optional=template_of(project).get("call_is_optional"),
        targets=targets,
        seen_call=json.dumps({"targets": [shape_class.pk for shape_class in targets]}),
        labelled_earlier=slides_labelled_earlier(project).count(),
    )
