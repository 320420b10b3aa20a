"""Template filters and tags, available in every template."""

import json
import re
from datetime import datetime

from django import template
from django.db.models import Model
from django.utils import timezone
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from rest_framework.serializers import Serializer

from coverslip import wording
from coverslip.accounts.models import User
from coverslip.charts.line_chart import line_chart
from coverslip.mail.api import MailSettingsSerializer
from coverslip.mail.outbox import mail_is_set_up
from coverslip.notifications.inbox import bell_state
from coverslip.projects.models import Case, Membership, Project, ShapeClass
from coverslip.projects.serializers import CaseSerializer, ClassSerializer, ProjectSerializer, RoleSerializer
from coverslip.projects.template_files import template_of
from coverslip.records import to_json
from coverslip.slides.models import Slide
from coverslip_ops.catalog.api import SlideEditSerializer
from coverslip_site.navigation import navigation
from studies.design.models import Study
from studies.design.serializers import StudySerializer
from training.measurements.serializers import CellSizeSerializer
from training.methods.calls.rule import is_screening_task
from training.methods.interface import Method
from training.methods.registry import get_method, plugin_titles
from training.methods.results import Chart
from training.versions.version_comparison import overall_change

EDIT_SERIALIZERS: dict[type[Model], list[type[Serializer]]] = {
    Project: [ProjectSerializer],
    ShapeClass: [ClassSerializer],
    Case: [CaseSerializer],
    Membership: [RoleSerializer],
    Slide: [SlideEditSerializer, CellSizeSerializer],
    Study: [StudySerializer],
    User: [MailSettingsSerializer],
}

register = template.Library()
register.filter("counted", wording.counted)
register.filter("duration", wording.duration)
register.filter("change", overall_change)
register.simple_tag(navigation, name="project_navigation")
register.simple_tag(bell_state)
register.simple_tag(mail_is_set_up)


@register.filter
def seen(row: Model) -> str:
    """Its editable fields as the API shows them, in JSON, for the `data-seen` of a form that edits it."""
    values: dict[str, object] = {}
    for serializer in EDIT_SERIALIZERS[row._meta.model]:
        values.update(serializer(row).data)
    return json.dumps(values)


@register.filter
def method(project: Project) -> Method:
    return get_method(project.method)


@register.filter
def screens(project: Project) -> bool:
    """Whether its slides are positive or negative. Only such a project's pages speak of calls."""
    return is_screening_task(project.answers)


@register.filter
def labels_images(project: Project) -> bool:
    """Whether each image gets one of its classes, none of which is negative."""
    return project.makes_calls and not screens(project)


@register.filter
def purpose(project: Project) -> str:
    """What the project is for, in a few words."""
    return template_of(project).get("goal", project.question)


@register.filter
def names_objects(project: Project) -> bool:
    return get_method(project.method).names_objects


@register.filter
def marks_objects(project: Project) -> bool:
    return get_method(project.method).annotation_style in ("mark", "count")


@register.filter
def paints_regions(project: Project) -> bool:
    return get_method(project.method).annotation_style == "paint"


@register.filter
def counts_objects(project: Project) -> bool:
    return get_method(project.method).annotation_style == "count"


@register.filter
def method_choices(project: Project) -> dict[str, str]:
    """The titles of its template's method, of its present one and of the plug-ins, by their names."""
    template_method = template_of(project).get("method", project.method)
    return {name: get_method(name).title for name in (template_method, project.method)} | plugin_titles()


@register.filter
def percent(fraction: float | None) -> str:
    """Small shares keep two significant digits, so that one hypha on a slide does not read as 0%."""
    if fraction is None:
        return "–"
    value = 100 * fraction
    if 0 < value < 0.0001:
        return "<0.0001%"
    return f"{value:.0f}%" if value >= 10 else f"{value:.2g}%"


@register.filter
def in_percent(fraction: float) -> str:
    """The unrounded percentage, for a field marked `data-percent`, which the form turns back into a fraction."""
    return f"{100 * fraction:.12g}"


@register.filter
def ago(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    return "just now" if seconds < 90 else f"{wording.duration(seconds)} ago"


@register.filter
def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


@register.filter
def with_code(text: str) -> SafeString:
    """Show text in backticks as code, for sentences that a command prints too."""
    return mark_safe(re.sub("`(.+?)`", r"<code>\1</code>", escape(text)))


@register.filter
def as_svg(chart: Chart) -> SafeString:
    return mark_safe(line_chart(to_json(chart)))  # a drawing escapes all that is put into it
