"""The page that shows the progress of a project import."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from coverslip.jobs.stalls import lacks_worker
from coverslip.web.pages import request_user
from coverslip_ops.archive.jobs import project_imports


@require_safe
def project_import(request: HttpRequest, pk: int) -> HttpResponse:
    if not request_user(request).is_superuser:
        raise PermissionDenied("Only a site admin can create projects.")
    job = get_object_or_404(project_imports(), pk=pk)
    return render(request, "archive/project_import.html", {"job": job, "no_worker": lacks_worker(job)})
