"""What an admin may add to an export, with examples that let her judge whether it names anybody."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count, QuerySet

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.case_details import DetailColumn, detail_columns, private_titles
from coverslip.slides.embargoes import slides_open_to
from coverslip.slides.models import CaseDetail
from coverslip.tables.cells import title_key
from coverslip.wording import listed

EXAMPLES = 4
MOST_CHANNELS = 20


def shareable_columns(project: Project) -> dict[str, DetailColumn]:
    """The further columns by the keys of their titles, less those that are private for any slide."""
    closed = private_titles(project)
    return {key: column for key, column in detail_columns(None, project).items() if key not in closed}


def chosen_columns(project: Project, titles: Iterable[str]) -> list[DetailColumn]:
    shareable = shareable_columns(project)
    chosen = {}
    for title in titles:
        if title_key(title) not in shareable:
            offered = listed((column.title for column in shareable.values()), 20) or "none"
            raise CoverslipError(f"'{title}' is private, or no further column. These can be shared: {offered}.")
        chosen[title_key(title)] = shareable[title_key(title)]
    return list(chosen.values())


def form_context(project: Project, user: User) -> dict[str, Any]:
    slides = slides_open_to(user, project).order_by()
    details = CaseDetail.objects.filter(slide__in=slides)
    columns = {}
    for column in shareable_columns(project).values():
        columns[column.title] = _examples(details.filter(title__in=column.spellings), "value")
    return {
        "slides_by_split": slides.exclude(case__split="").values_list("case__split").annotate(Count("id")),
        "slide_count": slides.count(),
        "columns": columns,
        "labs": _examples(slides, "case__lab"),
        "scanners": _examples(slides, "case__scanner"),
        "stains": _examples(slides, "stain"),
        "channels": _channel_names(slides.exclude(channels=[]).values_list("channels", flat=True).iterator()),
    }


def _examples(rows: QuerySet[Any], field: str) -> str:
    values = rows.exclude(**{field: ""}).order_by(field).values_list(field, flat=True).distinct()
    first_values = list(values[: EXAMPLES + 1])
    return ", ".join(first_values[:EXAMPLES]) + (", …" if len(first_values) > EXAMPLES else "")


def _channel_names(channels_of_slides: Iterable[Any]) -> str:
    names: set[str] = set()
    for channels in channels_of_slides:
        names.update(channel.name for channel in channels)
    return listed(sorted(names), MOST_CHANNELS)
