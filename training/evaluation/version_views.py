"""The list of a project's evaluations, and the page of one."""

from collections import defaultdict
from typing import Any

from django.db.models.fields.json import KeyTransform
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.projects.models import Project, Split
from coverslip.web.pages import paginate, render_project_page, request_user
from training.evaluation import presentation
from training.evaluation.comparison import compare
from training.evaluation.models import LARGE_COLUMNS, MistakePicture, VersionEvaluation
from training.evaluation.records import Breakdown
from training.evaluation.showing import looks_at_test_cases, prepare_for
from training.methods.results import Mistake

MOST_VERSIONS = 100
MOST_WRONG_CALLS = 40


@require_safe
def evaluations(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    rows = project.evaluations.select_related("version", "job").defer(*LARGE_COLUMNS)
    page = paginate(request, rows.annotate(leading=KeyTransform("0", KeyTransform("metrics", "evaluation"))), 20)
    return render_project_page(
        request,
        project,
        "evaluation/evaluations.html",
        "evaluations",
        page=page,
        busy=any(stored.job.active for stored in page),
        versions=project.versions.exclude(gate__has_key="discarded").values("number", "promoted")[:MOST_VERSIONS],
        chosen=request.GET.get("version", ""),
        test_cases=project.cases.filter(split=Split.TEST).count(),
        looks=looks_at_test_cases(project),
    )


@require_safe
def one_evaluation(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    stored = fetch(user, VersionEvaluation, pk, admin=True, related="job")
    context: dict[str, Any] = {"stored": stored, "no_worker": lacks_worker(stored.job)}
    if stored.done:
        context |= _comparison_context(stored, request.GET.get("against", ""))
        context["cases"] = len({entry.case_id for entry in stored.snapshot.slides})
        context["slides"] = len(stored.snapshot.slides)
        prepare_for(stored, user)
        context |= _results_context(stored, request.GET.get("by", ""))
    return render_project_page(request, stored.project, "evaluation/evaluation.html", "evaluations", **context)


def _comparison_context(stored: VersionEvaluation, against: str) -> dict[str, Any]:
    others = stored.project.evaluations.filter(done=True, split=stored.split).exclude(version=stored.version_id)
    rivals = list(others.values("pk", "number", "version__number")[:MOST_VERSIONS])
    chosen = next((rival["pk"] for rival in rivals if str(rival["pk"]) == against), None)
    comparison = compare(stored, others.get(pk=chosen)) if chosen else None
    return {"rivals": rivals, "against": chosen, "comparison": comparison}


def _results_context(stored: VersionEvaluation, by: str) -> dict[str, Any]:
    wrong = presentation.wrong_calls(stored)
    return {
        "look": presentation.look_sentence(stored, looks_at_test_cases(stored.project)),
        "caveats": [*stored.evaluation.caveats, *presentation.renamed_classes(stored)],
        "sections": presentation.sections(stored),
        "breakdowns": [_breakdown_context(stored, breakdown, by) for breakdown in stored.breakdowns],
        "pictures": _pictures_by_heading(stored),
        "wrong_calls": wrong[:MOST_WRONG_CALLS],
        "wrong_count": len(wrong),
        "left_out": presentation.left_out_table(stored),
    }


def _breakdown_context(stored: VersionEvaluation, breakdown: Breakdown, by: str) -> dict[str, Any]:
    """The one that the query names is shown in full. A cell's brackets get a line of their own."""
    is_open = breakdown.key == by
    make_table = presentation.full_breakdown_table if is_open else presentation.breakdown_table
    table = make_table(breakdown, stored)
    rows = [(name, [cell.removesuffix(")").split(" (") for cell in cells]) for name, *cells in table.rows]
    charts = presentation.breakdown_charts(breakdown, stored) if is_open else []
    return {"key": breakdown.key, "open": is_open, "table": table, "rows": rows, "charts": charts}


def _pictures_by_heading(stored: VersionEvaluation) -> dict[str, list[tuple[Mistake, MistakePicture]]]:
    pictures = {picture.name: picture for picture in stored.pictures.all()}
    by_heading = defaultdict(list)
    for mistake in stored.evaluation.mistakes:
        if mistake.picture in pictures:
            by_heading[mistake.heading].append((mistake, pictures[mistake.picture]))
    return dict(by_heading)
